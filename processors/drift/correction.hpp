#pragma once

#include <imgcache/image/context.hpp>
#include <optional>

#include "drift/hot_pixels.hpp"

namespace imgcache::detail {

/// What a detector's pixels need, as one image that kernels apply while they read the frames.
struct Correction {
  /// A pixel's gain if it is positive. Otherwise the pixel is mended, to `base` less this. None: no
  /// correction.
  Piece factors;
  float base = 0;
};

constexpr float corrected(float pixel, float factor, float base) {
  return factor > 0 ? pixel * factor : base - factor;
}

struct Detector {
  Correction correction;
  HotPixels hot;
};

/// Finds the hot pixels in the sum of the frames. They, the defects and pixels without gain get the mean of
/// their neighbours. Throws InvalidArgument if any other pixel is not finite.
Detector examine_detector(Context& context, const Stack& frames, const std::optional<Image>& gain,
                          const std::optional<Image>& defects);

}  // namespace imgcache::detail
