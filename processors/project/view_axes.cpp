#include <numbers>

#include "core/angles.hpp"
#include "project/slices.hpp"
#include "project/symmetry.hpp"

// RELION's matrix is Rz(psi) Ry(tilt) Rz(rot).

namespace imgcache::detail {

ViewAxes view_axes(const Orientation& orientation) {
  const CosSin rot = cos_sin_degrees(orientation.rot);
  const CosSin tilt = cos_sin_degrees(orientation.tilt);
  const CosSin psi = cos_sin_degrees(orientation.psi);
  const Vector3 meridian{tilt.cos * rot.cos, tilt.cos * rot.sin, -tilt.sin};
  const Vector3 parallel{-rot.sin, rot.cos, 0};
  ViewAxes view{};
  for (std::size_t i = 0; i < 3; ++i) {
    view.x[i] = static_cast<float>(psi.cos * meridian[i] + psi.sin * parallel[i]);
    view.y[i] = static_cast<float>(psi.cos * parallel[i] - psi.sin * meridian[i]);
  }
  return view;
}

Orientation orientation_of(const ViewAxes& view) {
  const Vector3 x{view.x[0], view.x[1], view.x[2]};
  const Vector3 y{view.y[0], view.y[1], view.y[2]};
  Orientation orientation = direction_of(cross(x, y));
  // Measured from the parallel of this rot, so that the two agree even where rot is poorly known.
  const CosSin rot = cos_sin_degrees(orientation.rot);
  const Vector3 parallel{-rot.sin, rot.cos, 0};
  orientation.psi = std::atan2(dot(x, parallel), dot(y, parallel)) * 180 / std::numbers::pi;
  return orientation;
}

}  // namespace imgcache::detail
