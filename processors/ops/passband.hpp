#pragma once

#include <imgcache/image/context.hpp>
#include <optional>
#include <string_view>

#include "ops/soft_mask.hpp"

namespace imgcache::detail {

/// A low-pass and a high-pass filter. Frequencies are in cycles a pixel, and 0 stands for no filter.
struct Passband {
  /// A filter falls over this share of its frequency, on each side.
  static constexpr double fall = 0.15;

  /// From resolutions in angstroms.
  static Passband of(std::optional<double> lowpass, std::optional<double> highpass, double pixel_size) {
    return {lowpass ? pixel_size / *lowpass : 0, highpass ? pixel_size / *highpass : 0};
  }

  IMGCACHE_INLINE float operator()(double frequency) const {
    const auto below = [&](double cut_off) {
      return smooth_step(static_cast<float>(0.5 + (cut_off - frequency) / (2 * fall * cut_off)));
    };
    return (lowpass > 0 ? below(lowpass) : 1) * (highpass > 0 ? 1 - below(highpass) : 1);
  }

  double lowpass = 0;
  double highpass = 0;
};

/// Throws an InvalidArgument that names the operation unless these resolutions leave something.
void require_passband(std::string_view operation, std::optional<double> lowpass,
                      std::optional<double> highpass);

/// filter() with 1D images as its curves: one for all images, or one for each.
Stack filter_by_curves(Context& context, const Stack& images, const Stack& curves);

}  // namespace imgcache::detail
