#pragma once

#include <imgcache/image/context.hpp>
#include <optional>
#include <vector>

#include "image/piece.hpp"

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
  Piece hot_map;
  bool has_hot_pixels = false;
  bool is_finite = true;  ///< otherwise there is no correction
};

/// Finds the hot pixels in the sum of the frames. They, the defects and pixels without gain get the mean of
/// their neighbours.
Detector examine_detector(Context& context, const Stack& frames, const std::optional<Image>& gain,
                          const std::optional<Image>& defects);

/// It does not wait for work that was enqueued after the detector's.
std::vector<Offset> hot_pixels_of(Context& context, const Detector& detector);

}  // namespace imgcache::detail
