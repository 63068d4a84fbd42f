#pragma once

#include <vector>

namespace imgcache::detail {

constexpr double nyquist_frequency = 0.5;

struct PolarRing {
  float count = 0;   ///< of its frequencies; 0 if it has no power
  float level = 0;   ///< the logarithm of its mean power
  float square = 0;  ///< the mean of the squared frequency
  float noise = 0;   ///< the variance of one frequency's power over that mean
};

/// The frequencies between which ice has rings of its own.
struct IceBand {
  double from = 0;
  double to = 0;

  bool holds(double frequency) const { return frequency > from && frequency < to; }
};

/// A spectrum's rings, as far as the image has detail.
struct RingProfile {
  std::vector<PolarRing> rings;
  double ring_width = 0;
  double sampling = 0;  ///< the width of a ring or the distance between frequencies, whichever is more
  /// A ring's noise beyond this is a fine pattern in the spectrum, and not chance.
  float most_random_noise = 0;
};

/// Smooths the measured noise, and empties the rings that a low-pass filter has cut off or that ice
/// outshines.
RingProfile ring_profile(const std::vector<PolarRing>& measured, double ring_width, double frequency_step,
                         IceBand ice);

}  // namespace imgcache::detail
