#include "ctf/ring_profile.hpp"

#include <algorithm>
#include <limits>

namespace imgcache::detail {
namespace {

/// The ring before the power falls for good, and faster than any microscope makes it.
int cut_off_ring(const std::vector<PolarRing>& rings) {
  constexpr float fall = 3;  // of the logarithm, within a tenth of the radius
  const auto count = static_cast<int>(rings.size());
  std::vector<float> highest_beyond(count + 1, std::numeric_limits<float>::lowest());
  for (int i = count - 1; i >= 0; --i)
    highest_beyond[i] =
        rings[i].count > 0 ? std::max(rings[i].level, highest_beyond[i + 1]) : highest_beyond[i + 1];
  // The last rings may all lie in a zero of the CTF.
  for (int i = count / 8; i < count * 19 / 20; ++i) {
    if (highest_beyond[i] < highest_beyond[i * 9 / 10] - fall) return i * 9 / 10;
  }
  return count;
}

}  // namespace

RingProfile ring_profile(const std::vector<PolarRing>& measured, double ring_width, double frequency_step) {
  constexpr int reach = 16;
  constexpr float least_noise = 1e-6F;
  RingProfile profile{measured, ring_width, std::max(ring_width, frequency_step)};
  const int end = cut_off_ring(measured);
  std::fill(profile.rings.begin() + end, profile.rings.end(), PolarRing());
  for (int i = 0; i < end; ++i) {
    float sum = 0, count = 0;
    for (int near = std::max(i - reach, 0); near < std::min(i + reach + 1, end); ++near) {
      sum += measured[near].noise;
      count += measured[near].noise > 0 ? 1 : 0;
    }
    profile.rings[i].noise = std::max(sum / std::max(count, 1.0F), least_noise);
  }
  return profile;
}

}  // namespace imgcache::detail
