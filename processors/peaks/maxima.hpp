#pragma once

#include <array>
#include <optional>

#include "common/pixels.hpp"
#include "device/executor.hpp"

namespace imgcache::detail {

/// Along x, y and z.
using Vector = std::array<float, 3>;

constexpr float dot(const Vector& a, const Vector& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

constexpr int along(Int3 of, int axis) { return axis == 0 ? of.x : axis == 1 ? of.y : of.z; }

/// Orders shifts by their length, so coarsely that rounding errors do not.
IMGCACHE_INLINE float remoteness(const Vector& shift) { return std::rint(64 * dot(shift, shift)); }

/// A map's largest value, and what the climb to the top of its peak needs to know.
struct Maximum {
  /// By a parabola along each axis.
  float dx;
  float dy;
  float dz;
  float value;
  float rounding = 0;   ///< values that differ by no more are equal
  float height = 0;     ///< above the window's lowest value
  float curvature = 0;  ///< along the axis that has most
  /// The axes on which the maximum is part of a plateau.
  std::array<bool, 3> level{};
  bool is_tied = false;  ///< another pixel is equal
  /// Of the peaks that may be as high between their pixels, the highest and the nearest. Either may be this
  /// one.
  std::array<Vector, 2> rivals{};

  constexpr Vector shift() const { return {dx, dy, dz}; }
  /// About 2 for a single pixel, and near 0 for a broad peak.
  constexpr float sharpness() const { return height > 0 ? curvature / height : 0; }

  /// Of equal maxima, the one with the least shift is better.
  IMGCACHE_PORTABLE bool is_better_than(const Maximum& other) const {
    if (std::abs(value - other.value) <= rounding) return remoteness(shift()) < remoteness(other.shift());
    return value > other.value;
  }
};

struct Window {
  std::optional<std::int64_t> max_shift;
  /// The pixel of the zero shift.
  Int3 origin{};
  /// Only a maximum above this is given rivals, which takes another pass.
  float rivals_above = INFINITY;
};

/// Finds the largest value within the window of each of `count` circular maps, and of equal ones that with
/// the least shift.
void find_maxima(const Executor& executor, const float* maps, Shape shape, std::int64_t count,
                 const Window& window, Maximum* maxima);

}  // namespace imgcache::detail
