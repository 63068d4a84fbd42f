#include "io/file/decompressor.hpp"

#include <bzlib.h>
#include <fmt/core.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <imgcache/core/bytes.hpp>

namespace imgcache::detail {
namespace {

/// For the libraries that copy zlib's interface. Returns the status of `call`.
template <class Stream, class Call>
auto step(Stream& stream, std::span<const std::byte>& in, std::span<std::byte>& out, Call call) {
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<std::byte*>(in.data()));
  stream.avail_in = static_cast<decltype(stream.avail_in)>(in.size());
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data());
  stream.avail_out = static_cast<decltype(stream.avail_out)>(out.size());
  const auto status = call(&stream);
  in = in.last(stream.avail_in);
  out = out.last(stream.avail_out);
  return status;
}

class GzipDecoder final : public MemberDecoder {
 public:
  GzipDecoder() {
    constexpr int gzip_wrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_wrapper) != Z_OK) throw std::bad_alloc();
  }
  ~GzipDecoder() override { inflateEnd(&stream_); }

  bool advance(std::span<const std::byte>& in, std::span<std::byte>& out) override {
    const int status = step(stream_, in, out, [](z_stream* stream) { return inflate(stream, Z_NO_FLUSH); });
    if (status == Z_OK || status == Z_BUF_ERROR || status == Z_STREAM_END) return status == Z_STREAM_END;
    throw Error(stream_.msg != nullptr ? stream_.msg : zError(status));
  }

 private:
  z_stream stream_{};
};

class Bzip2Decoder final : public MemberDecoder {
 public:
  Bzip2Decoder() {
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }
  ~Bzip2Decoder() override { BZ2_bzDecompressEnd(&stream_); }

  bool advance(std::span<const std::byte>& in, std::span<std::byte>& out) override {
    const int status = step(stream_, in, out, BZ2_bzDecompress);
    if (status == BZ_OK || status == BZ_STREAM_END) return status == BZ_STREAM_END;
    throw Error(fmt::format("error {} of libbz2", status));
  }

 private:
  bz_stream stream_{};
};

class XzDecoder final : public MemberDecoder {
 public:
  XzDecoder() {
    if (lzma_stream_decoder(&stream_, 2_GiB, 0) != LZMA_OK) throw std::bad_alloc();
  }
  ~XzDecoder() override { lzma_end(&stream_); }

  bool advance(std::span<const std::byte>& in, std::span<std::byte>& out) override {
    const lzma_ret status =
        step(stream_, in, out, [](lzma_stream* stream) { return lzma_code(stream, LZMA_RUN); });
    if (status == LZMA_OK || status == LZMA_STREAM_END) return status == LZMA_STREAM_END;
    throw Error(fmt::format("error {} of liblzma", static_cast<int>(status)));
  }

 private:
  lzma_stream stream_{};
};

class ZstdDecoder final : public MemberDecoder {
 public:
  ZstdDecoder() {
    if (context_ == nullptr) throw std::bad_alloc();
    constexpr int longest_window = 31;  // of zstd --long
    ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax, longest_window);
  }
  ~ZstdDecoder() override { ZSTD_freeDCtx(context_); }

  bool advance(std::span<const std::byte>& in, std::span<std::byte>& out) override {
    ZSTD_inBuffer input{in.data(), in.size(), 0};
    ZSTD_outBuffer output{out.data(), out.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_, &output, &input);
    if (ZSTD_isError(status) != 0) throw Error(ZSTD_getErrorName(status));
    in = in.subspan(input.pos);
    out = out.subspan(output.pos);
    return status == 0;
  }

 private:
  ZSTD_DCtx* context_ = ZSTD_createDCtx();
};

template <class Decoder>
std::unique_ptr<MemberDecoder> start_member() {
  return std::make_unique<Decoder>();
}

}  // namespace

const Compression* Compression::at(const Descriptor& file, std::int64_t offset, const std::string& path) {
  static constexpr auto known = std::to_array<Compression>({
      {"gzip", "\x1f\x8b\x08", start_member<GzipDecoder>},
      {"bzip2", "BZh", start_member<Bzip2Decoder>},
      {"xz", "\xfd\x37zXZ", start_member<XzDecoder>},
      {"zstd", "\x28\xb5\x2f\xfd", start_member<ZstdDecoder>},
      {"zstd", "\x50\x2a\x4d\x18", start_member<ZstdDecoder>},  // the frame that pzstd puts before each
  });
  std::string start(8, '\0');
  file.read_at(offset, std::as_writable_bytes(std::span(start)), path);
  const auto* found =
      std::ranges::find_if(known, [&](const auto& each) { return start.starts_with(each.mark); });
  return found != known.end() ? found : nullptr;
}

std::size_t Decompressor::read(std::span<std::byte> bytes) {
  std::span<std::byte> rest = bytes;
  while (!rest.empty() && member_) {
    if (unused_.empty()) {
      input_.resize(256_KiB);
      unused_ = std::span(input_).first(file_.read_at(offset_, input_, path_));
      offset_ += std::ssize(unused_);
    }
    const std::size_t before = unused_.size() + rest.size();
    bool ended = false;
    try {
      ended = member_->advance(unused_, rest);
    } catch (const Error& error) {
      throw FileError(path_, fmt::format("has a damaged {} stream: {}", compression_.name, error.what()));
    }
    if (ended) {
      // As gzip does, this passes over whatever else follows a member, such as a tape's padding.
      const Compression* next = Compression::at(file_, offset_ - std::ssize(unused_), path_);
      member_ = next != nullptr ? next->start() : nullptr;
    } else if (unused_.size() + rest.size() == before) {
      throw FileError(path_, fmt::format("is truncated: its {} stream ends early", compression_.name));
    }
  }
  return bytes.size() - rest.size();
}

}  // namespace imgcache::detail
