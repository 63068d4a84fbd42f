#pragma once

#include <cstdint>
#include <memory>

#include "core/encoding.hpp"

namespace imgcache::detail {

class Source;
struct CompressedImages;

/// A source whose images are another's pixels or rows.
struct SourceItems {
  const Source* source = nullptr;  ///< null if there is no such
  std::int64_t pixels = 1;         ///< in an item
};

/// Somewhere that images can be read from again and again, by many threads at once.
class Source {
 public:
  virtual ~Source() = default;
  virtual Encoding encoding() const { return {}; }
  /// Gives the images in that encoding.
  virtual void read(std::int64_t first, std::int64_t count, std::byte* to) const = 0;
  /// The same data in small items, so that threads and buffers can share a large image.
  virtual SourceItems by_item() const { return {}; }
  /// The same images, if they are stored so that a device can decode them. It reads nothing.
  virtual std::shared_ptr<CompressedImages> compressed(std::int64_t /*first*/, std::int64_t /*count*/) const {
    return nullptr;
  }
  /// Throws if the images are no longer those that were opened. Called around each transfer's reads.
  virtual void verify() const {}
  /// False for one that only passes on what the cache holds.
  virtual bool is_file() const { return true; }
};

}  // namespace imgcache::detail
