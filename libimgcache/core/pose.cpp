#include <cmath>
#include <imgcache/core/pose.hpp>
#include <numbers>

#include "core/angles.hpp"

namespace imgcache {

Transform to_transform(const Pose& pose) {
  const auto [cos, sin] = detail::cos_sin_degrees(pose.alpha);
  const double flip = pose.mirror ? -1 : 1;
  const std::array rows = {flip * cos, flip * sin, 0.0, flip * pose.tx, -sin, cos, 0.0, pose.ty};
  Transform transform;
  for (std::size_t i = 0; i < rows.size(); ++i) transform.matrix[i] = static_cast<float>(rows[i]);
  return transform;
}

Pose to_pose(const Transform& transform) {
  const auto& m = transform.matrix;
  const bool mirror = m[0] * m[5] - m[1] * m[4] < 0;
  const double alpha = std::atan2(-double{m[4]}, double{m[5]}) * 180 / std::numbers::pi;
  return {detail::wrap_degrees(alpha), mirror ? -m[3] : m[3], m[7], mirror};
}

}  // namespace imgcache
