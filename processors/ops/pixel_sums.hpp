#pragma once

#include "core/moments.hpp"
#include "device/executor.hpp"

// The kernels of sum(), mean() and variance().

namespace imgcache::detail {

/// Each pixel's Moments, in lanes that take the images in turn, so that small images too fill a GPU. Without
/// squares there are no pivots either.
struct PixelSums {
  float* pivots;
  double* sums;
  double* squares;
  std::int64_t size;
  int lanes;

  IMGCACHE_INLINE Moments load(std::int64_t pixel, std::int64_t lane) const {
    Moments moments{.sum = sums[lane * size + pixel]};
    if (squares == nullptr) return moments;
    moments.pivot = pivots[pixel];
    moments.squares = squares[lane * size + pixel];
    return moments;
  }
};

enum class Total { sum, mean, variance };

/// One pass over some images.
struct SumPass {
  static constexpr int most_pieces = 8;

  PixelSums to;
  bool starts;  ///< there are no sums to read yet
  int first_lane;
  const float* pieces[most_pieces];
  int counts[most_pieces];
  /// For a pass over all images in one lane, which then stores no sums.
  float* result;
  Total total;
};

void add_images(const Executor& executor, Shape floats, const SumPass& pass);

void write_total(const Executor& executor, Shape floats, const PixelSums& sums, std::int64_t count,
                 Total total, float* to);

}  // namespace imgcache::detail
