#include "io/pixel_statistics.hpp"

#include <algorithm>

namespace imgcache::detail {

void PixelStatistics::add(std::span<const float> pixels) {
  if (count_ == 0 && !pixels.empty()) origin_ = pixels[0];
  const float* values = pixels.data();
  const double origin = origin_;
  float low = minimum_;
  float high = maximum_;
  double sum = 0;
  double square_sum = 0;
#pragma omp simd reduction(min : low) reduction(max : high) reduction(+ : sum, square_sum)
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    low = values[i] < low ? values[i] : low;
    high = values[i] > high ? values[i] : high;
    const double difference = values[i] - origin;
    sum += difference;
    square_sum += difference * difference;
  }
  minimum_ = low;
  maximum_ = high;
  sum_ += sum;
  square_sum_ += square_sum;
  count_ += static_cast<double>(pixels.size());
}

double PixelStatistics::squared_deviations() const {
  return std::max(square_sum_ - sum_ * sum_ / count_, 0.0);
}

}  // namespace imgcache::detail
