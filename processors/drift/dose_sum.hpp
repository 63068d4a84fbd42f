#pragma once

#include "drift/warp.hpp"

namespace imgcache::detail {

/// How the beam wears a specimen's detail away (Grant and Grigorieff, 2015).
struct Wear {
  double dose = 0;        ///< e/A^2 a frame
  double pixel_size = 1;  ///< angstroms
  double voltage = 300;   ///< kV

  /// The amplitude in a frame as a share of that in the first, at a frequency in cycles a pixel.
  double survival(std::int64_t frame, double frequency) const {
    // RELION's factors at 100, 200 and 300 kV, and between them.
    const double hardiness = std::pow(0.8, (300 - std::min(voltage, 300.0)) / 100);
    const double critical =
        hardiness * (0.245 * std::pow(std::max(frequency / pixel_size, 1e-9), -1.665) + 2.81);
    return std::exp(-dose * static_cast<double>(frame) / (2 * critical));
  }
};

/// The sum of the corrected and warped frames.
Image plain_sum(Context& context, const Stack& frames, const Correction& correction,
                std::span<const Drift> drift);

/// The same with each frequency weighted by its survival, over the root of the sum of the weights' squares.
Image weighted_sum(Context& context, const Stack& frames, const Correction& correction,
                   std::span<const Drift> drift, const Wear& wear);

}  // namespace imgcache::detail
