#pragma once

#include <array>
#include <cstdint>
#include <imgcache/core/pose.hpp>

#include "core/angles.hpp"

namespace imgcache::detail {

/// The pose that moves as `first` does, and then as `second`.
inline Pose compose(const Pose& second, const Pose& first) {
  // A mirror in between reverses the second turn, and the x of the second shift.
  const double sign = first.mirror ? -1 : 1;
  const auto [cos, sin] = cos_sin_degrees(sign * second.alpha);
  return {wrap_degrees(first.alpha + sign * second.alpha), cos * first.tx + sin * first.ty + sign * second.tx,
          cos * first.ty - sin * first.tx + second.ty, first.mirror != second.mirror};
}

/// RELION's origin: the shift that centres a particle before it is turned.
inline std::array<double, 2> origin_of(const Pose& pose) {
  const auto [cos, sin] = cos_sin_degrees(pose.alpha);
  return {cos * pose.tx - sin * pose.ty, sin * pose.tx + cos * pose.ty};
}

/// Reverses the order of `ny` rows, which moves the centre pixel if that is even.
inline Pose row_reversal(std::int64_t ny) { return {180, 0, ny % 2 == 0 ? -1.0 : 0.0, true}; }

/// The same motion, for an image and a reference whose rows are in the other order.
inline Pose in_other_row_order(const Pose& pose, std::int64_t ny) {
  return compose(row_reversal(ny), compose(pose, row_reversal(ny)));
}

}  // namespace imgcache::detail
