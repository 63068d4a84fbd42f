#pragma once

#include <cstdint>
#include <imgcache/core/header.hpp>
#include <imgcache/io/file_info.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/number_type.hpp"
#include "io/file/input_file.hpp"
#include "io/hdf5/addition.hpp"

// The one interface to every file format. It knows nothing of the cache. All failures are FileErrors.

namespace imgcache::detail {

class ImageList;
struct CompressedImages;

/// All of a reader's pixels, one after another in a file that lives as long as the reader.
struct PlainPixels {
  const InputFile* file = nullptr;
  std::int64_t offset = 0;
  NumberType type;
};

/// Images are addressed by position, 0 to count - 1. Every member may be called from many threads at once.
class Reader {
 public:
  virtual ~Reader() = default;

  virtual const FileInfo& info() const = 0;
  /// The narrow type that holds the pixels of all images, or else float32.
  virtual PixelType type() const { return PixelType::float32; }
  /// Decodes `count` images, one after another, as float32 or, unless damage is skipped, in type().
  virtual void read(std::int64_t first, std::int64_t count, PixelPointer to) const = 0;
  /// See StackSource.
  virtual std::int64_t images_stored_together() const { return 1; }
  /// Nothing if they are stored in any other way.
  virtual std::optional<PlainPixels> plain_pixels() const { return std::nullopt; }
  /// The same images in type(), if they are stored so that a device can decode them. It reads nothing.
  virtual std::shared_ptr<CompressedImages> compressed(std::int64_t /*first*/, std::int64_t /*count*/) const {
    return nullptr;
  }
  /// Whether read_rows() may be called, as a few rows cost no more than their share of an image.
  virtual bool divides_into_rows() const { return false; }
  /// As read(), for rows that are counted through all images.
  virtual void read_rows(std::int64_t /*first*/, std::int64_t /*count*/, PixelPointer /*to*/) const {}
  virtual Header header(std::int64_t position) const = 0;
  /// At least those attributes of header() that pixel_size() and ctf() read.
  virtual Header optics(std::int64_t position) const { return header(position); }
  /// The image's number in the file, which differs from its position where the file has gaps.
  virtual std::int64_t index(std::int64_t position) const { return position; }
  /// True if that is known without reading the headers.
  virtual bool mixes_pixel_sizes() const { return false; }
  /// False if the images are known to have one pixel size, no CTF and no offset, so that none need be asked.
  virtual bool optics_vary() const { return true; }
  /// Null unless the file is a list of images in other files.
  virtual std::shared_ptr<const ImageList> list() const { return nullptr; }
  /// Every other file that its pixels or headers come from.
  virtual std::vector<std::string> linked_files() const { return {}; }
  /// Nothing unless it reads one plain HDF5 dataset.
  virtual std::optional<DatasetFacts> dataset() const { return std::nullopt; }

  /// Under OpenOptions::skip_bad, why an image reads as NaN. Some damage shows only once the image was read.
  virtual std::optional<std::string> damage(std::int64_t /*position*/) const { return std::nullopt; }
  bool unreadable(std::int64_t position) const { return damage(position).has_value(); }
  /// A line for each stack that was skipped so far, with the cause and its images.
  virtual std::vector<std::string> skipped_stacks() const { return {}; }
};

/// Writes to a temporary file, which takes the name at commit() and otherwise disappears.
class Writer {
 public:
  virtual ~Writer() = default;

  /// Before the first image. A format that can keeps them, if they fit the count at the end.
  virtual void set_axes(const std::vector<Axis>& /*axes*/) {}
  /// Adds one image for each header. Every call has the same shape.
  virtual void append(Shape shape, const float* pixels, std::span<const Header> headers) = 0;
  /// Whether headers after the first are stored. If not, callers may pass empty ones to save reading them.
  virtual bool keeps_headers() const = 0;
  virtual void commit() = 0;
};

/// Reads and decodes consecutive pixels.
void read_pixels(const InputFile& file, std::int64_t offset, NumberType type, PixelPointer to,
                 std::int64_t count);

/// The one that the options ask for. Throws InvalidArgument if they ask for two.
PixelType output_type(const WriteOptions& options);

std::shared_ptr<Reader> open_reader(const std::string& path, const OpenOptions& options = {});

/// The images of a list that was read already.
std::shared_ptr<Reader> open_reader(std::shared_ptr<const ImageList> list, const OpenOptions& options = {});

/// Refuses a file that a Reader in this process has open, under whatever name.
std::unique_ptr<Writer> open_writer(const std::string& path, const WriteOptions& options = {},
                                    DatasetSink sink = add_dataset);

}  // namespace imgcache::detail
