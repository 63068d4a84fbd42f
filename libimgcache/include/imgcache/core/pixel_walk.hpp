#pragma once

#include <cstdint>
#include <imgcache/core/portable.hpp>

// Plain values, for either device. Nothing here throws.

namespace imgcache {

struct PixelPosition {
  int x = 0;
  int y = 0;
  int z = 0;
  std::int64_t image = 0;  ///< the position in the stack
};

namespace detail {

/// Goes through an image in equal steps, with carries in place of a division for each pixel.
class PixelWalk {
 public:
  IMGCACHE_INLINE PixelWalk(int nx, int ny, int step)
      : nx_(nx), ny_(ny), step_{step % nx, step / nx % ny, step / nx / ny} {}

  template <class Index>
  IMGCACHE_INLINE PixelPosition start(Index pixel, std::int64_t image = 0) const {
    const Index row = pixel / nx_;
    return {static_cast<int>(pixel % nx_), static_cast<int>(row % ny_), static_cast<int>(row / ny_), image};
  }

  IMGCACHE_INLINE void advance(PixelPosition& at) const {
    at.x += step_.x;
    at.y += step_.y + static_cast<int>(at.x >= nx_);
    at.z += step_.z + static_cast<int>(at.y >= ny_);
    if (at.x >= nx_) at.x -= nx_;
    if (at.y >= ny_) at.y -= ny_;
  }

 private:
  int nx_;
  int ny_;
  PixelPosition step_;
};

}  // namespace detail
}  // namespace imgcache
