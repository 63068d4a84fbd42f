#include <fmt/core.h>

#include <optional>

#include "core/checks.hpp"
#include "io/format_list.hpp"

namespace imgcache::detail {
namespace {

/// Checks shapes and the order of calls, and gives up the temporary file as soon as a write fails.
class CheckedWriter final : public Writer {
 public:
  CheckedWriter(std::string path, std::unique_ptr<Writer> format)
      : path_(std::move(path)), format_(std::move(format)), keeps_headers_(format_->keeps_headers()) {}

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
    format->append(shape, pixels, headers);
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
  std::unique_ptr<Writer> take_format() {
    if (!format_) throw FileError(path_, "was closed by a commit or an earlier error");
    return std::move(format_);
  }

  std::string path_;
  std::unique_ptr<Writer> format_;
  bool keeps_headers_;
  std::optional<Shape> shape_;
};

std::unique_ptr<Writer> open_by_extension(const FileName& name, const WriteOptions& options) {
  const std::string extension = lower_case_extension(name.file);
  if (extension == ".h5" || extension == ".hdf5") return open_hdf5_writer(name, options);
  if (!name.dataset.empty()) throw FileError(name.file, "only .h5 and .hdf5 output takes a dataset's name");
  if (extension == ".hdf") return open_eman_writer(name.file, options);
  for (const char* mrc : {".mrc", ".mrcs", ".map", ".st"}) {
    if (extension == mrc) return open_mrc_writer(name.file, options);
  }
  throw FileError(name.file, "unknown output format; use .hdf, .h5, .hdf5, .mrc, .mrcs, .map or .st");
}

}  // namespace

std::unique_ptr<Writer> open_writer(const std::string& path, const WriteOptions& options) {
  return std::make_unique<CheckedWriter>(path, open_by_extension(split_file_name(path), options));
}

}  // namespace imgcache::detail
