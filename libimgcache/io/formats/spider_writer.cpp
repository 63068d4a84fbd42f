#include <algorithm>
#include <cmath>
#include <imgcache/core/bytes.hpp>
#include <vector>

#include "core/moments.hpp"
#include "io/file/output_file.hpp"
#include "io/format_list.hpp"
#include "io/formats/spider_header.hpp"
#include "io/signature.hpp"

namespace imgcache::detail {
namespace {

/// Writes a stack, and at the end makes a simple file of it if it has one image and is not a .stk.
class SpiderWriter final : public Writer {
 public:
  SpiderWriter(const std::string& path, const WriteOptions& options)
      : file_(path, OutputFile::Access::random), producer_(options.producer) {}

  void append(Shape shape, const float* pixels, std::span<const Header> headers) override {
    constexpr std::int64_t most_counted_by_float = std::int64_t{1} << 24;
    if (count_ + std::ssize(headers) > most_counted_by_float) {
      throw FileError(file_.path(), "a SPIDER stack cannot hold more than 2^24 images; use .h5 or .mrcs");
    }
    if (count_ == 0) set_shape(shape, headers[0]);
    for (const Header& header : headers) {
      const std::span image(pixels, shape.size());
      const std::int64_t offset = header_bytes_ + count_ * (header_bytes_ + image_bytes_);
      last_ = describe(header, image);
      SpiderHeader numbered = last_;
      numbered.inuse = 1;
      numbered.imgnum = static_cast<float>(++count_);
      write_header(offset, numbered);
      file_.write_at(offset + header_bytes_, std::as_bytes(image));
      pixels += shape.size();
    }
  }

  bool keeps_headers() const override { return true; }

  void commit() override {
    if (count_ == 1 && lower_case_extension(file_.path()) != ".stk") {
      remove_stack_header();
      write_header(0, last_);
    } else {
      SpiderHeader whole = common_;
      whole.istack = 2;
      whole.maxim = static_cast<float>(count_);
      write_header(0, whole);
    }
    file_.commit();
  }

 private:
  void set_shape(Shape shape, const Header& first) {
    const std::int64_t record_bytes = shape.nx * std::int64_t{sizeof(float)};
    const std::int64_t records = (std::int64_t{sizeof(SpiderHeader)} + record_bytes - 1) / record_bytes;
    header_bytes_ = records * record_bytes;
    image_bytes_ = shape.size() * std::int64_t{sizeof(float)};
    common_ = {.nz = static_cast<float>(shape.nz),
               .ny = static_cast<float>(shape.ny),
               .irec = static_cast<float>(records + shape.ny * shape.nz),
               .iform = shape.nz > 1 ? SpiderHeader::volume_form : SpiderHeader::image_form,
               .sig = -1,
               .nx = static_cast<float>(shape.nx),
               .labrec = static_cast<float>(records),
               .scale = 1,
               .labbyt = static_cast<float>(header_bytes_),
               .lenbyt = static_cast<float>(record_bytes),
               .pixsiz = static_cast<float>(first.pixel_size().value_or(0))};
    std::ranges::copy(signature_text(producer_, first), common_.title.begin());
  }

  SpiderHeader describe(const Header& header, std::span<const float> image) const {
    SpiderHeader stored = common_;
    if (const auto size = header.pixel_size()) stored.pixsiz = static_cast<float>(*size);
    for (const auto& [key, field] : spider_geometry) {
      const auto* value = header.find<double>(key);
      if (value == nullptr) continue;
      stored.*field = static_cast<float>(*value);
      stored.iangle = 1;
    }
    Moments statistics;
    statistics.add(image);
    if (!std::isfinite(statistics.mean())) return stored;
    stored.imami = 1;
    stored.fmax = statistics.maximum;
    stored.fmin = statistics.minimum;
    stored.av = static_cast<float>(statistics.mean());
    stored.sig = static_cast<float>(std::sqrt(statistics.squares_about(statistics.mean()) /
                                              std::max(static_cast<double>(image.size()) - 1, 1.0)));
    return stored;
  }

  void write_header(std::int64_t offset, const SpiderHeader& header) {
    file_.write_at(offset, std::as_bytes(std::span(&header, 1)));
  }

  void remove_stack_header() {
    std::vector<std::byte> piece;
    for (std::int64_t done = 0; done < image_bytes_; done += std::ssize(piece)) {
      piece.resize(std::min<std::int64_t>(image_bytes_ - done, 1_MiB));
      file_.read_at(2 * header_bytes_ + done, piece);
      file_.write_at(header_bytes_ + done, piece);
    }
    file_.resize(header_bytes_ + image_bytes_);
  }

  OutputFile file_;
  std::string producer_;
  SpiderHeader common_{};  ///< what the stack's header and its images' share
  SpiderHeader last_{};
  std::int64_t header_bytes_ = 0;
  std::int64_t image_bytes_ = 0;
  std::int64_t count_ = 0;
};

}  // namespace

std::unique_ptr<Writer> open_spider_writer(const std::string& path, const WriteOptions& options) {
  return std::make_unique<SpiderWriter>(path, options);
}

}  // namespace imgcache::detail
