#include <algorithm>
#include <imgcache/core/error.hpp>
#include <imgcache/processors/project.hpp>
#include <numbers>

#include "core/angles.hpp"
#include "project/symmetry.hpp"

// The directions that are nearer to a group's main axis than to any of its copies form a face: the sphere, a
// hemisphere, or that of a regular solid. One sector of the face, from a twofold axis on its edge to the
// next, is an asymmetric unit. It is cut into bands about the axis, and each band into cells with sides of at
// most a step. Each cell gets a direction, so there are no holes, and that lies inside, so no two are alike.

namespace imgcache {
namespace detail {
namespace {

constexpr double radians_a_degree = std::numbers::pi / 180;

/// All angles are in degrees, from the main axis and about it.
struct FaceSector {
  explicit FaceSector(const Symmetry& group) : width(360.0 / group.order), axis(group.axis) {
    if (!group.twofold) return;
    const Vector3 normal = cross(axis, *group.twofold);
    const double sine = std::sqrt(dot(normal, normal));
    second = {normal[0] / sine, normal[1] / sine, normal[2] / sine};
    first = cross(second, axis);
    edge = std::atan2(sine, dot(axis, *group.twofold)) / radians_a_degree;
  }

  bool has_corner() const { return edge < 89; }

  /// How far the face reaches at an azimuth.
  double reach(double azimuth) const {
    if (!has_corner()) return edge;
    const double from_twofold = std::min(azimuth, width - azimuth) * radians_a_degree;
    return std::atan(std::tan(edge * radians_a_degree) / std::cos(from_twofold)) / radians_a_degree;
  }

  /// The azimuth at which a circle about the axis enters the face.
  double entry(double radius) const {
    if (radius <= edge) return 0;
    return std::acos(std::tan(edge * radians_a_degree) / std::tan(radius * radians_a_degree)) /
           radians_a_degree;
  }

  Orientation direction(double radius, double azimuth) const {
    const CosSin out = cos_sin_degrees(radius);
    const CosSin about = cos_sin_degrees(azimuth);
    Vector3 vector{};
    for (std::size_t i = 0; i < 3; ++i)
      vector[i] = out.cos * axis[i] + out.sin * (about.cos * first[i] + about.sin * second[i]);
    return direction_of(vector);
  }

  double width;
  double edge = 180;  ///< where it is nearest to the axis
  Vector3 axis;
  Vector3 first{1, 0, 0};  ///< towards azimuth 0
  Vector3 second{0, 1, 0};
};

/// Rounding must not add one where the length is a whole number of steps.
int whole_steps(double steps) { return static_cast<int>(std::ceil(steps - 1e-9)); }

}  // namespace
}  // namespace detail

std::vector<Orientation> even_directions(double step, std::string_view symmetry) {
  using namespace detail;
  if (!(step >= 0.1 && step <= 180)) throw InvalidArgument("the step must be from 0.1 to 180 degrees");
  const Symmetry group(symmetry);
  const FaceSector sector(group);
  // A band ends at the edge, or the last is a cap on the far pole.
  const double band = group.twofold ? sector.edge / (whole_steps(sector.edge / step - 0.5) + 0.5)
                                    : sector.edge / whole_steps(sector.edge / step);
  const double farthest = sector.reach(sector.width / 2);

  std::vector<Orientation> directions{sector.direction(0, 0)};
  for (int ring = 1; (ring - 0.5) * band < farthest - 1e-9; ++ring) {
    const double inner = (ring - 0.5) * band;
    const double start = sector.entry(inner);
    const double arc = sector.width - 2 * start;
    const double middle = sector.has_corner() ? std::min(ring * band, farthest) : ring * band;
    const int cells = std::max(whole_steps(arc * cos_sin_degrees(middle).sin / step), 1);
    const bool cut = inner + band > sector.edge + 1e-9 && sector.has_corner();
    for (int i = 0; i < cells; ++i) {
      const int cell = ring % 2 == 1 ? i : cells - 1 - i;  // back and forth
      const double azimuth = start + arc * (cell + (cut ? 0.5 : 0)) / cells;
      const double radius = cut ? std::min(middle, (inner + sector.reach(azimuth)) / 2) : middle;
      directions.push_back(sector.direction(radius, azimuth));
    }
  }
  return directions;
}

}  // namespace imgcache
