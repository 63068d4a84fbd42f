#include "io/lists/views.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/header_keys.hpp"
#include "core/pose_algebra.hpp"

// Both programs have the matrix Rz(psi) Ry(tilt) Rz(rot). EMAN2 adds the image's shift, which is -origin.

namespace imgcache::detail {
namespace {

double degrees_of(double y, double x) { return std::atan2(y, x) * 180 / std::numbers::pi; }

}  // namespace

View unmirrored(const View& view) {
  if (!view.pose.mirror) return view;
  const Pose& pose = view.pose;
  return {std::remainder(view.rot + 180, 360), 180 - view.tilt,
          Pose{wrap_degrees(pose.alpha + 180), -pose.tx, -pose.ty}};
}

View to_view(const Transform& projection) {
  std::array<double, 12> m{};
  std::ranges::copy(projection.matrix, m.begin());
  const double determinant = m[0] * (m[5] * m[10] - m[6] * m[9]) - m[1] * (m[4] * m[10] - m[6] * m[8]) +
                             m[2] * (m[4] * m[9] - m[5] * m[8]);
  const bool mirror = determinant < 0;
  for (int i = 0; mirror && i < 4; ++i) m[i] = -m[i];

  const double sine = std::hypot(m[8], m[9]);
  const bool at_pole = sine < 1e-6;  // where rot and psi are one angle
  const double side = std::copysign(1, m[10]);
  const double psi = at_pole ? degrees_of(-side * m[4], side * m[0]) : degrees_of(m[6], -m[2]);
  const Pose centring = compose({.tx = -m[3], .ty = -m[7]}, {.mirror = mirror});
  return {at_pole ? 0 : degrees_of(m[9], m[8]), degrees_of(sine, m[10]), compose({.alpha = -psi}, centring)};
}

Transform to_projection(const View& view) {
  const auto [rot, tilt, pose] = unmirrored(view);
  const auto [ca, sa] = cos_sin_degrees(rot);
  const auto [cb, sb] = cos_sin_degrees(tilt);
  const auto [cg, sg] = cos_sin_degrees(-pose.alpha);
  const auto [x, y] = origin_of(pose);
  const std::array<std::array<double, 4>, 3> rows = {{
      {cg * cb * ca - sg * sa, cg * cb * sa + sg * ca, -cg * sb, -x},
      {-sg * cb * ca - cg * sa, -sg * cb * sa + cg * ca, sg * sb, -y},
      {sb * ca, sb * sa, cb, 0},
  }};
  Transform projection;
  for (std::size_t i = 0; i < projection.matrix.size(); ++i)
    projection.matrix[i] = static_cast<float>(rows[i / 4][i % 4]);
  return projection;
}

std::optional<View> view_in(const Header& header) {
  const auto* projection = header.find<Transform>(projection_key);
  const auto* pose = header.find<Transform>(pose_key);
  if (projection == nullptr || (pose != nullptr && *pose != Transform())) return std::nullopt;
  return to_view(*projection);
}

}  // namespace imgcache::detail
