#pragma once

#include <memory>

#include "io/array/array_source.hpp"
#include "io/array/labels.hpp"

namespace imgcache::detail {

/// A format's array, and what it says of that.
struct ArrayFile {
  std::string path;
  std::unique_ptr<const ArraySource> source;
  ArrayLabels labels;
  /// All but the count, the shape, the axes and the pixel size.
  FileInfo info;
  Header header{};  ///< of each image, if there is no slice; the rest is added to it
};

/// The images that a slice, or empty text, takes from the array.
std::unique_ptr<Reader> open_array_reader(ArrayFile file, std::string_view slice, const OpenOptions& options);

}  // namespace imgcache::detail
