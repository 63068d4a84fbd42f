#pragma once

#include <imgcache/processors/drift.hpp>

#include "drift/correction.hpp"
#include "drift/interpolation.hpp"

// 2D frames resampled by a displacement that varies. The results have no headers.

namespace imgcache::detail {

/// As displaced_frames().
Stack warped_frames(Context& context, const Stack& frames, std::span<const Drift> drift,
                    const FrameRegion& region, PixelType type);

/// The most sums that one pass over the frames makes.
constexpr int most_warped_sums = 8;

/// A weight for each frame.
using FrameWeights = std::vector<float>;

/// A weighted sum of the corrected and warped frames for each of the weights. `shape` may be larger than
/// theirs: beyond its edge, a frame is mirrored.
std::vector<Piece> warped_sums(Context& context, const Stack& frames, const Correction& correction,
                               std::span<const Drift> drift, std::span<const FrameWeights> weights,
                               Shape shape);

/// The nodes a side of Drift::local.
inline int nodes_of(const Drift& drift) {
  return static_cast<int>(std::lround(std::sqrt(static_cast<double>(drift.local.size()) / 2)));
}

/// Interpolates a square grid of at least 2 by 2 nodes, at shares of its width and height. Beyond the grid,
/// its slopes go on.
IMGCACHE_INLINE Complex between_nodes(const Complex* nodes, int side, float x, float y) {
  const auto last = static_cast<float>(side - 1);
  x *= last;
  y *= last;
  const auto column = static_cast<int>(std::fmin(std::fmax(x, 0.0F), last - 1));
  const auto row = static_cast<int>(std::fmin(std::fmax(y, 0.0F), last - 1));
  const Complex* const near = nodes + row * side + column;
  const auto mix = [](Complex a, Complex b, float share) { return a + (b - a) * share; };
  x -= static_cast<float>(column);
  return mix(mix(near[0], near[1], x), mix(near[side], near[side + 1], x), y - static_cast<float>(row));
}

}  // namespace imgcache::detail
