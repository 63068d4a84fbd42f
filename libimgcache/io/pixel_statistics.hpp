#pragma once

#include <cstdint>
#include <limits>
#include <span>

namespace imgcache::detail {

/// The statistics that file headers hold, gathered batch by batch.
class PixelStatistics {
 public:
  void add(std::span<const float> pixels);

  float minimum() const { return minimum_; }
  float maximum() const { return maximum_; }
  /// Not finite if any pixel is not.
  double mean() const { return origin_ + sum_ / count_; }
  /// The sum of squared differences from the mean.
  double squared_deviations() const;

 private:
  float minimum_ = std::numeric_limits<float>::infinity();
  float maximum_ = -std::numeric_limits<float>::infinity();
  double origin_ = 0;  // the sums are of differences from the first pixel, so a large mean costs no digits
  double sum_ = 0;
  double square_sum_ = 0;
  double count_ = 0;
};

}  // namespace imgcache::detail
