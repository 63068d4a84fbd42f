#include "io/file/compressed_content.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <imgcache/core/bytes.hpp>

namespace imgcache::detail {
namespace {

constexpr std::size_t unpacked_piece_bytes = 256_KiB;

Descriptor open_nameless(const std::string& folder) {
  Descriptor file(::open(folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
  if (file) return file;
  // Network file systems have no unnamed files, but an open file outlives its name there too.
  std::string name = folder + "/.imgcache-unpacked-XXXXXX";
  file = Descriptor(::mkostemp(name.data(), O_CLOEXEC));
  if (file) ::unlink(name.c_str());
  return file;
}

bool write_whole(const Descriptor& file, std::int64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t done = ::pwrite(file.get(), bytes.data(), bytes.size(), offset);
    if (done < 0 && errno == EINTR) continue;
    if (done < 0) return false;
    bytes = bytes.subspan(static_cast<std::size_t>(done));
    offset += done;
  }
  return true;
}

}  // namespace

CompressedContent::CompressedContent(const Compression& compression, const Descriptor& file,
                                     std::int64_t file_bytes, std::string path)
    : compression_(compression),
      file_(file),
      file_bytes_(file_bytes),
      path_(std::move(path)),
      beginning_(beginning_bytes + 1) {
  // The one byte more tells whether this is all.
  bytes_held_ = static_cast<std::int64_t>(Decompressor(compression_, file_, path_).read(beginning_));
  if (bytes_held_ <= beginning_bytes) size_ = bytes_held_;
  beginning_.resize(std::min(bytes_held_, beginning_bytes));
}

bool CompressedContent::holds(std::int64_t bytes) const {
  if (bytes <= std::ssize(beginning_)) return true;
  if (!compression_.is_gzip()) return bytes <= size();
  constexpr std::int64_t best_deflate_ratio = 1032;
  const std::lock_guard lock(mutex_);
  if (size_) return bytes <= *size_;
  if (bytes <= bytes_held_) return true;
  if (bytes / best_deflate_ratio > file_bytes_) return false;
  if (trailer_states(bytes)) return true;

  Decompressor stream(compression_, file_, path_);
  std::vector<std::byte> piece(unpacked_piece_bytes);
  for (bytes_held_ = 0; bytes_held_ < bytes && !size_;) {
    const std::size_t got = stream.read(piece);
    bytes_held_ += static_cast<std::int64_t>(got);
    if (got < piece.size()) size_ = bytes_held_;
  }
  return bytes <= bytes_held_;
}

/// A file ends with the size of its last member, modulo 2^32.
bool CompressedContent::trailer_states(std::int64_t bytes) const {
  std::array<std::byte, 4> trailer{};
  file_.read_at(file_bytes_ - std::ssize(trailer), trailer, path_);
  std::uint32_t stated = 0;
  for (std::size_t i = 0; i < trailer.size(); ++i)
    stated |= std::to_integer<std::uint32_t>(trailer[i]) << 8 * i;
  return stated == static_cast<std::uint32_t>(bytes);
}

std::size_t CompressedContent::read_at(std::int64_t offset, std::span<std::byte> bytes) const {
  if (std::ssize(bytes) <= std::ssize(beginning_) - offset) {
    std::copy_n(beginning_.begin() + offset, bytes.size(), bytes.begin());
    return bytes.size();
  }
  return inflated().read_at(offset, bytes, path_);
}

std::int64_t CompressedContent::size() const {
  inflated();
  return *size_;
}

const Descriptor& CompressedContent::inflated() const {
  const std::lock_guard lock(mutex_);
  try {
    if (!inflated_ && !failure_) inflated_ = inflate_to_file();
  } catch (const FileError&) {
    failure_ = std::current_exception();  // so that each thread need not find it out again
  }
  if (failure_) std::rethrow_exception(failure_);
  return inflated_;
}

Descriptor CompressedContent::inflate_to_file() const {
  // Not /tmp, which is often memory.
  const char* chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
  const std::string failure = fmt::format("cannot be unpacked into {} (TMPDIR chooses the folder)", folder);
  Descriptor inflated = open_nameless(folder);
  if (!inflated) throw_errno(path_, failure.c_str());

  Decompressor stream(compression_, file_, path_);
  std::vector<std::byte> piece(unpacked_piece_bytes);
  const std::vector<std::byte> zeros(unpacked_piece_bytes);
  std::int64_t size = 0;
  while (const std::size_t got = stream.read(piece)) {
    const bool is_hole = std::equal(piece.data(), piece.data() + got, zeros.data());
    if (!is_hole && !write_whole(inflated, size, std::span(piece).first(got)))
      throw_errno(path_, failure.c_str());
    size += static_cast<std::int64_t>(got);
  }
  if (::ftruncate(inflated.get(), size) != 0) throw_errno(path_, failure.c_str());
  size_ = size;
  return inflated;
}

}  // namespace imgcache::detail
