#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace imgcache::detail {

/// Pixels as their file holds them, for a GPU to inflate. The host has inflated each of these streams before.
struct DeflatedStreams {
  std::int64_t count = 0;
  std::int64_t longest = 0;         ///< in bytes, as stored
  std::int64_t inflated_bytes = 0;  ///< of each
  int planes = 1;                   ///< if it is shuffled, the bytes of a pixel
  std::int64_t skipped_bytes = 0;   ///< of the first, before the pixels that are wanted
  /// Gives one in zlib's format, and returns its length. Throws unless it is as it was. For many threads at
  /// once.
  std::function<std::int64_t(std::int64_t number, std::byte* to)> read;
};

}  // namespace imgcache::detail
