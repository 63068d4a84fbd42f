#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/checks.hpp"
#include "io/array/array_part.hpp"
#include "io/file/limits.hpp"
#include "io/format_list.hpp"
#include "io/hdf5/input.hpp"
#include "io/lists/image_list.hpp"
#include "io/skipping.hpp"

namespace imgcache {
namespace detail {
namespace {

/// Checks every range, and presents a stack of sections as one volume on request.
class CheckedReader final : public Reader {
 public:
  CheckedReader(std::string path, std::unique_ptr<Reader> format, bool volume)
      : path_(std::move(path)), format_(std::move(format)), info_(format_->info()) {
    if (volume && info_.shape.nz == 1) {
      parts_ = info_.count;
      info_.shape.nz = parts_;
      info_.count = 1;
      info_.axes.clear();
    }
    check_limits();
    try {
      check_shape(info_.shape, info_.count);
    } catch (const InvalidArgument& error) {
      throw FileError(path_, error.what());
    }
  }

  const FileInfo& info() const override { return info_; }

  void read(std::int64_t first, std::int64_t count, PixelPointer to) const override {
    check_range(first, count);
    if (count > 0) format_->read(first * parts_, count * parts_, to);
  }

  PixelType type() const override { return format_->type(); }
  std::int64_t images_stored_together() const override {
    return parts_ > 1 ? 1 : format_->images_stored_together();
  }

  Header header(std::int64_t position) const override {
    check_range(position, 1);
    Header header = format_->header(position);
    if (parts_ > 1 && header.contains("nz")) header.set("nz", parts_);
    return header;
  }

  Header optics(std::int64_t position) const override {
    check_range(position, 1);
    return format_->optics(position);
  }

  bool mixes_pixel_sizes() const override { return format_->mixes_pixel_sizes(); }
  bool optics_vary() const override { return format_->optics_vary(); }

  std::int64_t index(std::int64_t position) const override {
    check_range(position, 1);
    return parts_ > 1 ? 0 : format_->index(position);
  }

  std::shared_ptr<CompressedImages> compressed(std::int64_t first, std::int64_t count) const override {
    return format_->compressed(first * parts_, count * parts_);
  }

  bool divides_into_rows() const override { return format_->divides_into_rows(); }
  void read_rows(std::int64_t first, std::int64_t count, PixelPointer to) const override {
    format_->read_rows(first, count, to);
  }

  std::optional<PlainPixels> plain_pixels() const override { return format_->plain_pixels(); }
  std::shared_ptr<const ImageList> list() const override { return format_->list(); }
  std::vector<std::string> linked_files() const override { return format_->linked_files(); }
  std::optional<DatasetFacts> dataset() const override { return format_->dataset(); }
  std::vector<std::string> skipped_stacks() const override { return format_->skipped_stacks(); }

  std::optional<std::string> damage(std::int64_t position) const override {
    check_range(position, 1);
    for (std::int64_t part = 0; part < parts_; ++part) {
      if (auto cause = format_->damage(position * parts_ + part)) return cause;
    }
    return std::nullopt;
  }

 private:
  void check_limits() const {
    const Shape shape = info_.shape;
    if (std::max({shape.nx, shape.ny, shape.nz}) > limits::axis_length) {
      throw FileError(path_, fmt::format("has images of {}, but the limit is {} pixels along an axis",
                                         to_string(shape), limits::axis_length));
    }
    if (info_.count > limits::image_count)
      throw FileError(path_,
                      fmt::format("has {} images, but the limit is {}", info_.count, limits::image_count));
  }

  void check_range(std::int64_t first, std::int64_t count) const {
    if (first >= 0 && count >= 0 && count <= info_.count - first) return;
    throw FileError(path_,
                    fmt::format("cannot read {} images from position {} of {}", count, first, info_.count));
  }

  std::string path_;
  std::unique_ptr<Reader> format_;
  FileInfo info_;
  std::int64_t parts_ = 1;  // of the format's images in one of ours
};

/// Text and HDF5 start with eight bytes that are not zero, as no MRC file does.
void refuse_other_compressed_formats(const InputFile& file, std::string_view compression) {
  std::array<std::byte, 8> start{};
  if (!file.holds(start.size())) return;
  file.read_at(0, start);
  if (std::ranges::count(start, std::byte{0}) > 0) return;
  const std::string tool = compression == "gzip" ? "gunzip" : fmt::format("{} -d", compression);
  throw FileError(
      file.path(),
      fmt::format("is compressed, which only MRC, SPIDER and TIFF files may be; unpack it with {}", tool));
}

std::unique_ptr<Reader> open_by_content(const FileName& name, const OpenOptions& options, bool counted,
                                        ListedStacks* outer) {
  if (options.volume && options.stack)
    throw InvalidArgument("the options volume and stack exclude each other");
  auto file = std::make_unique<InputFile>(name.file);
  const char* const compression = file->look_inside();
  const std::string_view slice = slice_in(name.dataset);
  const auto refuse_array_options = [&](bool passes_axes_on = false) {
    if (!options.axes.empty() && !options.axes_if_untold && !passes_axes_on)
      throw FileError(name.file, "takes no --axes, as only HDF5 datasets, TIFF and MRC do");
    if (slice.empty()) return;
    throw FileError(name.file,
                    "takes no slice, as only HDF5 datasets, TIFF and MRC do; --images takes a range");
  };
  if (compression == nullptr && is_hdf5(*file)) {
    auto input = std::make_unique<Hdf5Input>(std::move(file));
    if (name.dataset != slice || !is_eman(*input))
      return open_hdf5_reader(std::move(input), name.dataset, options);
    refuse_array_options();
    return open_eman_reader(std::move(input));
  }
  if (name.dataset != slice) throw FileError(name.file, "is not an HDF5 file, so it has no datasets");
  if (is_tiff(*file)) {
    // A broken file's count is unknown, so among others its rows would shift the numbers of all that follow.
    OpenOptions own = options;
    own.skip_bad = options.skip_bad && outer == nullptr;
    const auto open = is_eer(*file) ? open_eer_reader : open_tiff_reader;
    return open(std::move(file), slice, own);
  }
  if (is_spider(*file)) {
    refuse_array_options();
    return open_spider_reader(std::move(file), options);
  }
  if (compression != nullptr) {
    refuse_other_compressed_formats(*file, compression);
  } else if (const auto list = read_image_list(*file)) {
    refuse_array_options(true);
    return open_list_reader(list, options, outer);
  }
  try {
    return open_mrc_reader(std::move(file), slice, options,
                           counted);  // last, because old files have no signature
  } catch (const FileError& error) {
    if (error.code()) throw;
    name_foreign_format(InputFile(name.file));
    const std::string extension = lower_case_extension(name.file);
    if (extension != ".star" && extension != ".lst") throw;
    throw FileError(name.file, save_as_utf8);
  }
}

}  // namespace

void read_pixels(const InputFile& file, std::int64_t offset, NumberType type, PixelPointer to,
                 std::int64_t count) {
  read_part(type, std::bind_front(&InputFile::read_at, &file), offset, {count},
            ArrayPart::whole({count}, to));
}

std::shared_ptr<Reader> open_reader(const std::string& path, const OpenOptions& options) {
  const std::shared_ptr<Reader> reader = std::make_shared<CheckedReader>(
      path, open_by_content(split_file_name(path), options, false, nullptr), options.volume);
  return options.skip_bad && !reader->list() ? skip_damaged_images(path, reader) : reader;
}

std::shared_ptr<Reader> open_reader(std::shared_ptr<const ImageList> list, const OpenOptions& options) {
  const std::string path = list->text().path();
  return std::make_shared<CheckedReader>(path, open_list_reader(std::move(list), options, nullptr),
                                         options.volume);
}

std::shared_ptr<Reader> open_listed_reader(const std::string& path, const OpenOptions& options, bool counted,
                                           ListedStacks& stacks) {
  return std::make_shared<CheckedReader>(
      path, open_by_content(split_file_name(path), options, counted, &stacks), options.volume);
}

}  // namespace detail

FileInfo info(const std::string& path, const OpenOptions& options) {
  return detail::open_reader(path, options)->info();
}

}  // namespace imgcache
