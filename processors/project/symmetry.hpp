#pragma once

#include <array>
#include <imgcache/processors/project.hpp>
#include <optional>
#include <string_view>
#include <vector>

// Point groups, on RELION's axes.

namespace imgcache::detail {

using Vector3 = std::array<double, 3>;
/// Row by row.
using Rotation = std::array<Vector3, 3>;

constexpr double dot(const Vector3& a, const Vector3& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
constexpr Vector3 cross(const Vector3& a, const Vector3& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}
constexpr Vector3 rotated(const Rotation& by, const Vector3& vector) {
  return {dot(by[0], vector), dot(by[1], vector), dot(by[2], vector)};
}

/// The orientation, with psi 0, that projects along a vector.
Orientation direction_of(const Vector3& vector);

/// The two axes that generate a group.
struct Symmetry {
  /// Throws InvalidArgument for an unknown name.
  explicit Symmetry(std::string_view name);

  int order = 1;
  Vector3 axis{0, 0, 1};           ///< one of the highest order
  std::optional<Vector3> twofold;  ///< one of those nearest to it; a cyclic group has none
};

/// All of a group, the identity first. A view looks the same once both of its axes are rotated() by one.
std::vector<Rotation> symmetry_rotations(std::string_view symmetry);

}  // namespace imgcache::detail
