#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/image/stack.hpp>
#include <imgcache/jobs/run.hpp>
#include <imgcache/processors/status.hpp>
#include <string>
#include <vector>

#include "io/open_stack.hpp"

namespace imgcache::jobs {

/// An open file, and the part of it that the job works on.
struct Input {
  std::string path;
  Stack images;
  std::int64_t first = 0;  ///< the position in the file of images[0]
  std::int64_t total = 0;  ///< images in the whole file
  detail::OpenFile file;
  Stack whole;  ///< of which `images` is a slice
};

/// Throws as select_images() does.
Input input_of(const detail::OpenFile& file, const ImageRange& range, Cache& cache);

/// Throws UsageError if there is none, or if one is empty.
void require_input_names(const std::vector<std::string>& paths);

/// For --type same. Throws FileError if reading has lost some of the file's precision.
PixelType type_to_keep(const detail::OpenFile& file);

/// Sets `status` if the image at this position in the file was skipped. Call it once the image was read.
void mark_unreadable(const Input& input, std::int64_t position, Status& status);

struct Positions {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

/// Finds the images whose numbers are in `range`, among `count` with the increasing numbers
/// `number(position)`. Throws FileError if there are none, or if the range ends beyond the last.
Positions select_images(const std::string& path, const ImageRange& range, std::int64_t count,
                        const std::function<std::int64_t(std::int64_t)>& number);

/// The error for images and references that do not fit each other; it names both files and shapes.
Error shape_mismatch(const Input& images, const Input& references, const std::string& need);

/// Throws if the images are volumes.
void require_planes(const Input& images);

/// Throws unless both hold images of one shape, which are not volumes.
void require_equal_planes(const Input& images, const Input& references);

/// The references of maps: one for all images, or one for each image of the file.
class PairedReferences {
 public:
  /// Throws if the counts fit neither way.
  PairedReferences(const Input& images, const Input& references);

  /// Calls `use` with the references of the batch at `position`, then evicts those that are done with.
  Stack with(const Stack& batch, std::int64_t position, const std::function<Stack(const Stack&)>& use) const;

 private:
  Stack references_;
  std::int64_t first_;
};

}  // namespace imgcache::jobs
