#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/checks.hpp"
#include "io/format_list.hpp"
#include "io/output_format.hpp"

namespace imgcache::detail {
namespace {

/// Checks shapes and the order of calls, and gives up the temporary file as soon as a write fails.
class CheckedWriter final : public Writer {
 public:
  CheckedWriter(std::string path, std::unique_ptr<Writer> format, bool float16)
      : path_(std::move(path)),
        format_(std::move(format)),
        float16_(float16),
        keeps_headers_(format_->keeps_headers()) {}

  void append(Shape shape, const float* pixels, std::span<const Header> headers) override {
    if (headers.empty()) return;
    auto format = take_format();
    try {
      check_shape(shape, std::ssize(headers));
    } catch (const InvalidArgument& error) {
      throw FileError(path_, error.what());
    }
    if (shape_ && shape != *shape_) {
      throw FileError(path_, fmt::format("cannot add images of {} to images of {}", to_string(shape),
                                         to_string(*shape_)));
    }
    if (float16_) check_range_of_halves({pixels, headers.size() * shape.size()}, shape);
    format->append(shape, pixels, headers);
    count_ += std::ssize(headers);
    shape_ = shape;
    format_ = std::move(format);
  }

  bool keeps_headers() const override { return keeps_headers_; }

  void commit() override {
    const auto format = take_format();
    if (!shape_) throw FileError(path_, "there are no images to write");
    format->commit();
  }

 private:
  /// A finite pixel must not become infinite unnoticed.
  void check_range_of_halves(std::span<const float> pixels, Shape shape) const {
    const auto found = std::ranges::find_if(
        pixels, [](float pixel) { return std::abs(pixel) >= half_overflow && std::isfinite(pixel); });
    if (found == pixels.end()) return;
    throw FileError(path_, fmt::format("image {} has the value {}, but float16 holds at most 65504",
                                       count_ + (found - pixels.begin()) / shape.size(), *found));
  }

  std::unique_ptr<Writer> take_format() {
    if (!format_) throw FileError(path_, "was closed by a commit or an earlier error");
    return std::move(format_);
  }

  std::string path_;
  std::unique_ptr<Writer> format_;
  bool float16_;
  bool keeps_headers_;
  std::int64_t count_ = 0;
  std::optional<Shape> shape_;
};

std::unique_ptr<Writer> open_by_extension(const FileName& name, const WriteOptions& options) {
  const auto format = output_format_of(name.file);
  if (format == OutputFormat::hdf5) return open_hdf5_writer(name, options);
  if (!name.dataset.empty()) throw FileError(name.file, "only .h5 and .hdf5 output takes a dataset's name");
  if (format == OutputFormat::eman) return open_eman_writer(name.file, options);
  if (format == OutputFormat::mrc) return open_mrc_writer(name.file, options);
  if (format == OutputFormat::tiff) return open_tiff_writer(name.file, options);
  if (!format) throw FileError(name.file, "unknown output format; use " + list_output_extensions());
  if (options.float16) throw FileError(name.file, "SPIDER has no float16 pixels; use .h5 or .mrcs");
  return open_spider_writer(name.file, options);
}

}  // namespace

std::unique_ptr<Writer> open_writer(const std::string& path, const WriteOptions& options) {
  return std::make_unique<CheckedWriter>(path, open_by_extension(split_file_name(path), options),
                                         options.float16);
}

}  // namespace imgcache::detail
