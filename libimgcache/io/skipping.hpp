#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <imgcache/core/error.hpp>

#include "io/format.hpp"

// What the readers share that skip damaged images.

namespace imgcache::detail {

/// Increasing numbers of images, as a message names them.
class ImageRanges {
 public:
  void add(std::int64_t number);
  bool empty() const { return count_ == 0; }
  /// "image 3", or "images 0-9, 12 and 40 more".
  std::string text() const;

 private:
  static constexpr std::size_t most_ranges = 8;

  std::vector<std::pair<std::int64_t, std::int64_t>> ranges_;
  std::int64_t count_ = 0;
  std::int64_t others_ = 0;
};

/// The warning for the images of `whole` that were skipped for one cause.
std::string describe_skipped(const std::string& cause, const ImageRanges& images, const std::string& whole);

/// A lack of descriptors or memory is not a file's damage.
bool is_damage(const FileError& failure);

/// OpenOptions::skip_bad for one file that is no list: an image that cannot be read is NaN. It is a
/// FileError once it is known that none can.
std::shared_ptr<Reader> skip_damaged_images(const std::string& path, std::shared_ptr<const Reader> reader);

}  // namespace imgcache::detail
