#pragma once

#include <vector>

namespace imgcache::detail {

struct PolarRing {
  float count = 0;   ///< of its frequencies; 0 if it has no power
  float level = 0;   ///< the logarithm of its mean power
  float square = 0;  ///< the mean of the squared frequency
  float noise = 0;   ///< the variance of one frequency's power over that mean
};

/// A spectrum's rings, as far as the image has detail.
struct RingProfile {
  std::vector<PolarRing> rings;
  double ring_width = 0;
  double sampling = 0;  ///< the width of a ring or the distance between frequencies, whichever is more
};

/// Smooths the measured noise, and empties the rings that a low-pass filter has cut off.
RingProfile ring_profile(const std::vector<PolarRing>& measured, double ring_width, double frequency_step);

}  // namespace imgcache::detail
