#include "project/symmetry.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <imgcache/core/error.hpp>
#include <imgcache/core/printable.hpp>
#include <numbers>
#include <string>

#include "core/angles.hpp"

namespace imgcache::detail {
namespace {

constexpr int highest_symmetry_order = 360;

/// Rodrigues' formula.
Rotation rotation_about(const Vector3& axis, double degrees) {
  const CosSin turn = cos_sin_degrees(degrees);
  Rotation rotation{};
  for (std::size_t i = 0; i < 3; ++i) {
    Vector3 unit{};
    unit[i] = 1;
    const Vector3 across = cross(unit, axis);
    for (std::size_t j = 0; j < 3; ++j)
      rotation[i][j] = turn.cos * unit[j] + turn.sin * across[j] + (1 - turn.cos) * axis[i] * axis[j];
  }
  return rotation;
}

/// The product of `a` and the inverse of `b`.
Rotation quotient_of(const Rotation& a, const Rotation& b) {
  return {rotated(b, a[0]), rotated(b, a[1]), rotated(b, a[2])};
}

bool same_rotation(const Rotation& a, const Rotation& b) {
  return dot(a[0], b[0]) + dot(a[1], b[1]) + dot(a[2], b[2]) > 3 - 1e-9;
}

}  // namespace

Orientation direction_of(const Vector3& vector) {
  constexpr double degrees = 180 / std::numbers::pi;
  const double across = std::hypot(vector[0], vector[1]);
  if (across < 1e-7) return {.tilt = vector[2] > 0 ? 0.0 : 180.0};
  return {std::atan2(vector[1], vector[0]) * degrees, std::atan2(across, vector[2]) * degrees};
}

Symmetry::Symmetry(std::string_view name) {
  std::string upper(name);
  for (char& letter : upper) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));

  if (upper.starts_with('C') || upper.starts_with('D')) {
    const char* end = upper.data() + upper.size();
    const auto [stop, error] = std::from_chars(upper.data() + 1, end, order);
    if (upper[0] == 'D') twofold = {1, 0, 0};
    if (error == std::errc() && stop == end && order >= 1 && order <= highest_symmetry_order) return;
  }

  // An icosahedron's fivefold axis is this far from the nearest twofold ones.
  const double sin = 1 / std::hypot(1, std::numbers::phi);
  const double cos = std::numbers::phi * sin;
  struct Solid {
    std::string_view name;
    int order;
    Vector3 axis;
    Vector3 twofold;
  };
  for (const Solid& solid : {
           Solid{"T", 3, {0, 0, 1}, {0, std::sqrt(2.0 / 3), std::numbers::inv_sqrt3}},
           Solid{"O", 4, {0, 0, 1}, {std::sqrt(0.5), 0, std::sqrt(0.5)}},
           Solid{"I", 5, {sin, 0, cos}, {0, 0, 1}},
           Solid{"I1", 5, {cos, 0, -sin}, {1, 0, 0}},
           Solid{"I2", 5, {sin, 0, cos}, {0, 0, 1}},
           Solid{"I3", 5, {0, 0, 1}, {-sin, 0, cos}},
           Solid{"I4", 5, {0, 0, 1}, {sin, 0, cos}},
       }) {
    if (solid.name != upper) continue;
    order = solid.order;
    axis = solid.axis;
    twofold = solid.twofold;
    return;
  }
  throw InvalidArgument("the symmetry '" + printable(name) +
                        "' is not one of C1 to C360, D1 to D360, T, O, I, and I1 to I4");
}

std::vector<Rotation> symmetry_rotations(std::string_view symmetry) {
  const Symmetry group(symmetry);
  std::vector<Rotation> generators{rotation_about(group.axis, 360.0 / group.order)};
  if (group.twofold) generators.push_back(rotation_about(*group.twofold, 180));

  std::vector<Rotation> all{rotation_about(group.axis, 0)};
  for (std::size_t known = 0; known < all.size(); ++known) {
    for (const Rotation& generator : generators) {
      const Rotation next = quotient_of(all[known], generator);
      if (std::ranges::none_of(all, [&](const Rotation& other) { return same_rotation(other, next); }))
        all.push_back(next);
    }
  }
  return all;
}

}  // namespace imgcache::detail
