#pragma once

#include <array>
#include <imgcache/processors/project.hpp>

#include "common/pixels.hpp"
#include "image/step.hpp"

namespace imgcache::detail {

/// The first two rows of RELION's matrix: the map's point r appears at (x . r, y . r).
struct ViewAxes {
  std::array<float, 3> x;
  std::array<float, 3> y;
};

ViewAxes view_axes(const Orientation& orientation);

/// A map's spectrum as kernels take it.
struct SliceSampler {
  const Complex* spectrum;
  int length;  ///< of the padded cube

  /// The spectrum of a projection whose centre is on pixel 0, at a frequency in cycles a voxel of the map. It
  /// is 0 beyond the map's Nyquist sphere, and the sum of the map at frequency 0.
  IMGCACHE_INLINE Complex operator()(const ViewAxes& view, float x, float y) const;
};

/// A map's spectrum, padded and corrected so that it can be interpolated.
struct MapSpectrum {
  MapSpectrum(Context& context, const Image& map);

  /// `locked` is a step's read of `piece`.
  SliceSampler sampler(const Step::Ref<const float>& locked) const;

  Piece piece;
};

}  // namespace imgcache::detail
