#pragma once

#include <imgcache/processors/status.hpp>

#include "core/moments.hpp"
#include "device/executor.hpp"

// Frees images of their mean and their scale.

namespace imgcache::detail {

/// How one image is normalised. Two floats hold each of the zero and the scale, one for more digits and one
/// for more range, as doubles are slow on most cards.
struct Levels {
  Status status;
  float zero;
  float zero_rest;
  float scale;
  float scale_rest;
  float offset_power;  ///< the pixels' sum of squares, over that about the zero

  /// Zero in an image that is blank or not finite.
  IMGCACHE_INLINE float normalised(float pixel) const {
    return status == Status::ok ? (pixel - zero - zero_rest) * scale * scale_rest : 0.0F;
  }
};

/// Those that give the measured pixels this sum of squares about `zero`. They count as blank if they vary by
/// no more than `ripple` of their values, and then have a scale of 1.
IMGCACHE_INLINE Levels levels_of(const Moments& measured, double zero, double squares, double ripple = 0) {
  if (!measured.is_finite()) return {Status::not_finite, 0, 0, 0, 0, 0};
  const double power = measured.squares_about(zero);
  const double all = measured.squares_about(0);
  const bool blank = measured.is_flat() || power <= ripple * ripple * all;
  const double factor = blank ? 1 : std::sqrt(squares / power);
  const auto high = static_cast<float>(zero);
  const auto scale = static_cast<float>(std::sqrt(factor));
  return {blank ? Status::blank : Status::ok, high,
          static_cast<float>(zero - high),    scale,
          static_cast<float>(factor / scale), static_cast<float>(all / power)};
}

/// An image that is not finite is filled with `not_finite`.
void write_normalised(const Executor& executor, const float* images, Shape shape, std::int64_t count,
                      const Levels* levels, float not_finite, float* to);

}  // namespace imgcache::detail
