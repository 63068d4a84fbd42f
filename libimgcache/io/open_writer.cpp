#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <imgcache/core/bytes.hpp>
#include <optional>

#include "core/checks.hpp"
#include "io/format_list.hpp"
#include "io/output_format.hpp"

namespace imgcache::detail {
namespace {

/// Checks shapes and the order of calls, and gives up the temporary file as soon as a write fails.
class CheckedWriter final : public Writer {
 public:
  CheckedWriter(std::string path, std::unique_ptr<Writer> format, PixelType type)
      : path_(std::move(path)),
        format_(std::move(format)),
        type_(type),
        keeps_headers_(format_->keeps_headers()) {}

  void set_axes(const std::vector<Axis>& axes) override {
    if (format_) format_->set_axes(axes);
  }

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
    type_ == PixelType::float32 ? format->append(shape, pixels, headers)
                                : append_rounded(*format, shape, pixels, headers);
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
  /// So that what a format says of the values, such as their mean, is true of those that it stores.
  void append_rounded(Writer& format, Shape shape, const float* pixels, std::span<const Header> headers) {
    const std::int64_t step = std::max<std::int64_t>(128_KiB / shape.size(), 1);
    for (std::int64_t first = 0; first < std::ssize(headers); first += step) {
      const std::int64_t count = std::min(step, std::ssize(headers) - first);
      const std::span given(pixels + first * shape.size(), count * shape.size());
      if (const float* beyond = first_beyond(type_, given)) {
        throw FileError(
            path_,
            fmt::format("image {} has the value {}, but {} holds {}{}",
                        count_ + (beyond - pixels) / shape.size(), *beyond, to_string(type_), range_of(type_),
                        std::isnan(*beyond) ? "; only floats hold NaN, which a skipped image is too" : ""));
      }
      rounded_.assign(given.begin(), given.end());
      round_to(type_, rounded_);
      format.append(shape, rounded_.data(), headers.subspan(first, count));
    }
  }

  std::unique_ptr<Writer> take_format() {
    if (!format_) throw FileError(path_, "was closed by a commit or an earlier error");
    return std::move(format_);
  }

  std::string path_;
  std::unique_ptr<Writer> format_;
  PixelType type_;
  bool keeps_headers_;
  std::int64_t count_ = 0;
  std::optional<Shape> shape_;
  std::vector<float> rounded_;
};

std::unique_ptr<Writer> open_by_extension(const FileName& name, const WriteOptions& options,
                                          DatasetSink sink) {
  const auto format = output_format_of(name.file);
  if (!name.dataset.empty() && name.dataset == slice_in(name.dataset))
    throw FileError(name.file, "an output takes no slice");
  if (format == OutputFormat::hdf5) return open_hdf5_writer(name, options, std::move(sink));
  if (!name.dataset.empty()) throw FileError(name.file, "only .h5 and .hdf5 output takes a dataset's name");
  if (format == OutputFormat::eman) return open_eman_writer(name.file, options);
  if (format == OutputFormat::mrc) return open_mrc_writer(name.file, options);
  if (format == OutputFormat::tiff) return open_tiff_writer(name.file, options);
  if (!format) throw FileError(name.file, "unknown output format; use " + list_output_extensions());
  if (const PixelType type = output_type(options); type != PixelType::float32)
    throw FileError(name.file, fmt::format("SPIDER has no {} pixels; use .h5 or .mrcs", to_string(type)));
  return open_spider_writer(name.file, options);
}

}  // namespace

PixelType output_type(const WriteOptions& options) {
  if (!options.float16) return options.type.value_or(PixelType::float32);
  if (options.type.value_or(PixelType::float16) == PixelType::float16) return PixelType::float16;
  throw InvalidArgument("the options float16 and type contradict each other");
}

void for_each_encoded(std::span<const float> pixels, PixelType type,
                      const std::function<void(std::span<const std::byte>)>& write) {
  if (type == PixelType::float32) return write(std::as_bytes(pixels));
  std::vector<std::byte> encoded;
  while (!pixels.empty()) {
    const auto piece = pixels.first(std::min<std::size_t>(pixels.size(), 256_KiB));
    encoded.resize(piece.size() * size_of(type));
    encode(piece, {encoded.data(), type});
    write(encoded);
    pixels = pixels.subspan(piece.size());
  }
}

std::unique_ptr<Writer> open_writer(const std::string& path, const WriteOptions& options, DatasetSink sink) {
  return std::make_unique<CheckedWriter>(
      path, open_by_extension(split_file_name(path), options, std::move(sink)), output_type(options));
}

}  // namespace imgcache::detail
