#pragma once

#include "common/edge_mean.cuh"
#include "footprint/footprinter.hpp"

namespace imgcache::detail {

/// Reads a padded image's centred autocorrelation from a circular map of that size, or from a larger one in
/// which no lags overlap, by adding those that the padded size would have laid together.
template <class Reader>
struct Autocorrelation {
  Reader map;
  Int3 shape;  ///< padded
  Int3 image_shape;

  IMGCACHE_INLINE float operator()(std::int64_t image, int x, int y, int z) const {
    return at_lag(image, x - shape.x / 2, y - shape.y / 2, z - shape.z / 2);
  }

  IMGCACHE_INLINE float at_lag(std::int64_t image, int x, int y, int z) const {
    const Int3 n = map.shape;
    const auto read = [&](int dx, int dy) {
      return map(image, dx < 0 ? dx + n.x : dx, dy < 0 ? dy + n.y : dy, z < 0 ? z + n.z : z);
    };
    float sum = read(x, y);
    const int other_x = x < 0 ? x + shape.x : x - shape.x;
    const int other_y = y < 0 ? y + shape.y : y - shape.y;
    const bool folds_x = n.x != shape.x && std::abs(other_x) < image_shape.x;
    const bool folds_y = n.y != shape.y && std::abs(other_y) < image_shape.y;
    if (folds_x) sum += read(other_x, y);
    if (folds_y) sum += read(x, other_y);
    if (folds_x && folds_y) sum += read(other_x, other_y);
    return sum;
  }
};

/// One value of a footprint whose rings all lie within the map, which saves the checks of each pixel.
/// `at_lag(x, y)` reads the autocorrelation.
template <class AtLag>
IMGCACHE_INLINE float sample_within(const AtLag& at_lag, Complex direction, float radius, float edge_mean) {
  const Complex point = direction * radius;
  const float left = std::floor(point.re);
  const float top = std::floor(point.im);
  const float u = point.re - left;
  const float v = point.im - top;
  const auto x = static_cast<int>(left);
  const auto y = static_cast<int>(top);
  const auto row = [&](int at) {
    return (1 - u) * (at_lag(x, at) - edge_mean) + u * (at_lag(x + 1, at) - edge_mean);
  };
  return ((1 - v) * row(y) + v * row(y + 1)) * radius;
}

}  // namespace imgcache::detail
