#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/array/array_part.hpp"
#include "io/format.hpp"

namespace imgcache::detail {

/// A file's pixels as an array. Every member may be called from many threads at once.
class ArraySource {
 public:
  virtual ~ArraySource() = default;

  virtual Lengths lengths() const = 0;
  /// See Reader::type().
  virtual PixelType type() const = 0;
  /// The lengths of the blocks that are decoded whole. None if any pixel can be read alone.
  virtual Lengths block() const { return {}; }
  virtual void read(const ArrayPart& part) const = 0;

  // See Reader. Here, `first` and `count` are of pixels, and rows lie along the last axis but one.
  virtual std::shared_ptr<CompressedImages> compressed(std::int64_t /*first*/, std::int64_t /*count*/,
                                                       bool /*reversed_rows*/) const {
    return nullptr;
  }
  virtual std::optional<PlainPixels> plain_pixels() const { return std::nullopt; }
  virtual std::optional<std::string> damage(const ArrayPart& /*part*/) const { return std::nullopt; }
  virtual std::vector<std::string> linked_files() const { return {}; }
  virtual std::optional<DatasetFacts> dataset() const { return std::nullopt; }
};

}  // namespace imgcache::detail
