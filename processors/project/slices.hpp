#pragma once

#include <array>
#include <cmath>
#include <imgcache/processors/project.hpp>

#include "common/pixels.hpp"
#include "image/step.hpp"

// The spectrum of a projection is a central slice of the map's spectrum.

namespace imgcache::detail {

/// The first two rows of RELION's matrix: the map's point r appears at (x . r, y . r).
struct ViewAxes {
  std::array<float, 3> x;
  std::array<float, 3> y;
};

ViewAxes view_axes(const Orientation& orientation);
/// With rot and psi from -180 to 180. At a pole, where they are one angle, rot is 0.
Orientation orientation_of(const ViewAxes& view);

/// A map's spectrum as kernels take it.
struct SliceSampler {
  const Complex* spectrum;
  Int3 shape;  ///< of the padded map, whose sides are even
  /// A voxel's length along y and z, over that along x.
  float stretch_y;
  float stretch_z;

  /// The spectrum of a projection whose centre is on pixel 0, at a frequency in cycles a voxel of the map. It
  /// is 0 beyond the map's Nyquist sphere, and about the sum of the map at frequency 0.
  IMGCACHE_INLINE Complex operator()(const ViewAxes& view, float x, float y) const {
    const float u = x * view.x[0] + y * view.y[0];
    const float v = (x * view.x[1] + y * view.y[1]) * stretch_y;
    const float w = (x * view.x[2] + y * view.y[2]) * stretch_z;
    // The margin keeps rounding from deciding about the frequencies on the sphere.
    if (!(u * u + v * v + w * w < 0.2500005F)) return {0, 0};

    const float sign = u < 0 ? -1.0F : 1.0F;  // only half is stored
    const float at_x = sign * u * static_cast<float>(shape.x);
    const float at_y = sign * v * static_cast<float>(shape.y);
    const float at_z = sign * w * static_cast<float>(shape.z);
    const int left = std::min(static_cast<int>(at_x), shape.x / 2 - 1);
    const float top = std::floor(at_y);
    const float front = std::floor(at_z);
    const auto row = [&](int down, int back) IMGCACHE_FUSED {
      const int j = static_cast<int>(top) + down;
      const int k = static_cast<int>(front) + back;
      const int line = (k < 0 ? k + shape.z : k) * shape.y + (j < 0 ? j + shape.y : j);
      const Complex* pair = spectrum + std::int64_t{line} * (shape.x / 2 + 1) + left;
      return between(pair[0], pair[1], at_x - static_cast<float>(left));
    };
    const Complex value = between(between(row(0, 0), row(1, 0), at_y - top),
                                  between(row(0, 1), row(1, 1), at_y - top), at_z - front);
    return {value.re, sign * value.im};
  }

  static constexpr Complex between(Complex from, Complex to, float share) {
    return from + (to - from) * share;
  }
};

/// A map's spectrum, padded and corrected so that it can be interpolated.
struct MapSpectrum {
  /// Throws InvalidArgument for a map that is no real, finite volume.
  MapSpectrum(Context& context, const Image& map);

  /// `locked` is a step's read of `piece`.
  SliceSampler sampler(const Step::Ref<const float>& locked) const;

  Piece piece;
  /// As in SliceSampler, from the map's header.
  float stretch_y = 1;
  float stretch_z = 1;
};

}  // namespace imgcache::detail
