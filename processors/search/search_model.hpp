#pragma once

#include "project/slices.hpp"
#include "project/symmetry.hpp"

namespace imgcache::detail {

inline Vector3 to_vector3(const std::array<float, 3>& axis) { return {axis[0], axis[1], axis[2]}; }
inline Vector3 direction_along(const ViewAxes& view) { return cross(to_vector3(view.x), to_vector3(view.y)); }

/// Adds the angle of a unit complex number to psi.
IMGCACHE_INLINE ViewAxes turned_in_plane(const ViewAxes& view, Complex by) {
  ViewAxes turned{};
  for (std::size_t i = 0; i < 3; ++i) {
    turned.x[i] = by.re * view.x[i] + by.im * view.y[i];
    turned.y[i] = by.re * view.y[i] - by.im * view.x[i];
  }
  return turned;
}

/// A map, masked to its molecule, and what a search must know of it. Lengths are in its voxels.
struct SearchModel {
  /// A `given_diameter` of 0 is measured.
  static SearchModel of(Context& context, const Image& map, double given_diameter);

  /// The mean power of its projections at a frequency.
  double power(double frequency) const;

  Stack views;  ///< a few projections, which show the molecule bright
  bool is_inverted;
  double diameter;
  double support;   ///< the diameter beyond which it is 0
  double gyration;  ///< the root mean square distance of its detail from the centre, along one axis
  MapSpectrum spectrum;
  std::vector<float> rings;  ///< the views' mean power
};

}  // namespace imgcache::detail
