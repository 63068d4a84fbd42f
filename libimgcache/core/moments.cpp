#include "core/moments.hpp"

namespace imgcache::detail {

void Moments::add(std::span<const float> pixels, bool keeps_pivot) {
  if (weight == 0 && !keeps_pivot && !pixels.empty()) pivot = pixels[0];
  const float* values = pixels.data();
  const double origin = pivot;
  float low = minimum;
  float high = maximum;
  double first = 0;
  double second = 0;
#pragma omp simd reduction(min : low) reduction(max : high) reduction(+ : first, second)
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    low = values[i] < low ? values[i] : low;
    high = values[i] > high ? values[i] : high;
    const double difference = values[i] - origin;
    first += difference;
    second += difference * difference;
  }
  *this = *this + Moments{pivot, low, high, static_cast<double>(pixels.size()), first, second};
}

}  // namespace imgcache::detail
