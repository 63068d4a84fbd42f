#pragma once

#include <imgcache/processors/gain.hpp>
#include <vector>

// The kernels that compare a gain's pattern with that of the frames.

namespace imgcache::detail {

/// Sums over a row or column of cells of 2 x 2, each of which has a contrast in the frames (f) and in the
/// gain (g): the difference of its two halves over their sum. That of counts has no bias, however few they
/// are.
struct ContrastSums {
  float cells = 0;
  float f = 0;
  float g = 0;
  float ff = 0;
  float fg = 0;
  float gg = 0;

  constexpr ContrastSums operator+(const ContrastSums& o) const {
    return {cells + o.cells, f + o.f, g + o.g, ff + o.ff, fg + o.fg, gg + o.gg};
  }
};

/// One direction of contrast at one scale. Its lines run along the stripes that it sees, so that they are
/// independent of each other even where the detector's pattern is one of stripes.
using ContrastBand = std::vector<ContrastSums>;

std::vector<ContrastBand> compare_patterns(Context& context, const Image& sum, const Image& gain,
                                           const GainUse& use);

/// The variance of the logarithm of a gain in one use, or of its ratio to that in another, over the sound
/// pixels. Nothing if there are none.
std::optional<double> log_variance(Context& context, const Image& gain, const GainUse& use,
                                   const std::optional<GainUse>& other = {});

}  // namespace imgcache::detail
