#pragma once

#include <cstdint>
#include <span>
#include <vector>

// Plain values. Nothing here throws, and any thread may call it.

namespace imgcache {

/// An axis along which a stack's images are arranged, such as time or the channel.
struct Axis {
  char name = 'n';  ///< a small letter other than x, y and z
  std::int64_t length = 1;
  /// Where its places are in the file, if a slice chose them.
  std::int64_t first = 0;
  std::int64_t step = 1;

  bool operator==(const Axis&) const = default;
};

/// The place along each axis, as the file counts it, of the image at `position`. The last axis is the
/// fastest.
std::vector<std::int64_t> coordinates(std::span<const Axis> axes, std::int64_t position);

}  // namespace imgcache
