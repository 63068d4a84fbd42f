#pragma once

#include <cstdint>
#include <optional>

#include "core/deflated_streams.hpp"
#include "core/encoding.hpp"

namespace imgcache::detail {

/// Somewhere that images can be read from again and again, by many threads at once.
class Source {
 public:
  virtual ~Source() = default;
  virtual Encoding encoding() const { return {}; }
  /// Gives the images in that encoding.
  virtual void read(std::int64_t first, std::int64_t count, std::byte* to) const = 0;
  /// The same data as images of one pixel, so that threads can share a large image. Null if there is no such.
  virtual const Source* by_pixel() const { return nullptr; }
  /// The same images, if they are stored so.
  virtual std::optional<DeflatedStreams> deflated(std::int64_t /*first*/, std::int64_t /*count*/) const {
    return std::nullopt;
  }
  /// Throws if the images are no longer those that were opened. Called around each transfer's reads.
  virtual void verify() const {}
  /// False for one that only passes on what the cache holds.
  virtual bool is_file() const { return true; }
};

}  // namespace imgcache::detail
