#pragma once

#include <algorithm>
#include <cmath>

#include "core/portable.hpp"

namespace imgcache::detail {

/// Where the parabola through three values peaks, within half a step of the middle one.
IMGCACHE_INLINE float vertex(float before, float at, float after) {
  const float curvature = (at - before) + (at - after);
  const float offset = (after - before) / (2 * curvature);
  return curvature > 0 && std::isfinite(offset) ? std::min(std::max(offset, -0.5F), 0.5F) : 0.0F;
}

}  // namespace imgcache::detail
