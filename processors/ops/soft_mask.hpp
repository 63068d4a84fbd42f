#pragma once

#include <algorithm>
#include <cmath>

#include "common/pixels.hpp"

namespace imgcache::detail {

/// Falls smoothly from 1 to 0 as `depth` falls from 1 to 0.
IMGCACHE_INLINE float smooth_step(float depth) {
  const float within = std::min(std::max(depth, 0.0F), 1.0F);
  return within * within * (3 - 2 * within);
}

/// A soft circle or sphere, or all that it covers as it moves by up to `slack` along each axis.
struct Mask {
  float radius = 0;  ///< where it reaches 0
  float edge = 0;    ///< the width of its fall
  float slack = 0;

  /// For a point measured from the centre pixel.
  IMGCACHE_INLINE float operator()(float x, float y) const { return smooth_step(depth(x, y)); }
  IMGCACHE_INLINE float operator()(float x, float y, float z) const {
    return smooth_step(depth_at(x * x + y * y + z * z));
  }

  /// The weight of the background: the fall, and as much again twice over beyond it.
  IMGCACHE_INLINE float rim(float x, float y) const {
    const float at = depth(x, y);
    return at > -2 ? 1 - smooth_step(at) : 0.0F;
  }

  IMGCACHE_INLINE float depth(float x, float y) const {
    const float dx = std::max(std::abs(x) - slack, 0.0F);
    const float dy = std::max(std::abs(y) - slack, 0.0F);
    return depth_at(dx * dx + dy * dy);
  }

  IMGCACHE_INLINE float depth_at(float square) const { return (radius - std::sqrt(square)) * (1 / edge); }
};

/// The diameter of the largest mask that a box holds.
inline double widest_mask(Shape shape) {
  const std::int64_t side = shortest_side(shape);
  return static_cast<double>(std::max<std::int64_t>(side - side % 2, 1));
}

/// With the usual edge.
inline Mask soft_mask(double diameter) {
  return {static_cast<float>(diameter / 2),
          static_cast<float>(std::min(std::max(3.0, diameter / 32), diameter / 4))};
}

}  // namespace imgcache::detail
