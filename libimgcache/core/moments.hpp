#pragma once

#include <cmath>
#include <limits>
#include <span>

#include "core/portable.hpp"

namespace imgcache::detail {

/// The weighted mean, variance and range of some pixels, on either device. The sums are doubles, of the
/// differences from one of the pixels, so that neither a large mean nor an extreme scale costs digits.
struct Moments {
  float pivot = 0;
  float minimum = std::numeric_limits<float>::infinity();
  float maximum = -std::numeric_limits<float>::infinity();
  double weight = 0;
  double sum = 0;
  double squares = 0;

  /// A pixel that is not finite makes the mean so, whatever its weight.
  IMGCACHE_INLINE void add(float pixel, float its_weight = 1) {
    const double difference = double{pixel} - pivot;
    const double weighted = its_weight * difference;
    weight += its_weight;
    sum += weighted;
    squares += weighted * difference;
    if (its_weight > 0) widen(pixel, pixel);
  }

  /// On the host, and several times as fast. The first pixel of all becomes the pivot unless `keeps_pivot`.
  void add(std::span<const float> pixels, bool keeps_pivot = false);

  /// Both have the same pivot.
  IMGCACHE_INLINE Moments operator+(const Moments& other) const {
    Moments both{pivot, minimum, maximum, weight + other.weight, sum + other.sum, squares + other.squares};
    both.widen(other.minimum, other.maximum);
    return both;
  }

  IMGCACHE_INLINE void widen(float low, float high) {
#ifdef __CUDA_ARCH__  // one instruction each, where the CPU would call a function
    minimum = fminf(low, minimum);
    maximum = fmaxf(high, maximum);
#else
    minimum = low < minimum ? low : minimum;
    maximum = high > maximum ? high : maximum;
#endif
  }

  IMGCACHE_INLINE bool is_finite() const { return std::isfinite(sum); }
  IMGCACHE_INLINE bool is_flat() const { return !(minimum < maximum); }

  /// The pivot, if nothing has weight.
  IMGCACHE_INLINE double mean() const { return pivot + (weight > 0 ? sum / weight : sum); }
  /// The sum of the squared differences from a value.
  IMGCACHE_INLINE double squares_about(double value) const {
    const double offset = value - pivot;
    const double total = squares - offset * (2 * sum - offset * weight);
    return total < 0 ? 0 : total;
  }
  IMGCACHE_INLINE double variance() const { return squares_about(mean()) / weight; }
};

}  // namespace imgcache::detail
