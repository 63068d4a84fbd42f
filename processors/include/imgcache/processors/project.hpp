#pragma once

#include <imgcache/image/context.hpp>
#include <span>
#include <string_view>
#include <vector>

// InvalidArgument is thrown for a map that is no real, finite volume, and for an unknown symmetry. Threads
// may call these at once, each with its own context.

namespace imgcache {

/// RELION's three angles, in degrees.
struct Orientation {
  double rot = 0;
  double tilt = 0;
  double psi = 0;

  bool operator==(const Orientation&) const = default;
};

/// Directions about `step` degrees apart, with psi 0, no two of which the symmetry makes alike. That is C1 to
/// Cn, Dn, T, O, or I1 to I4, on RELION's axes.
std::vector<Orientation> even_directions(double step, std::string_view symmetry = "C1");

/// The map's sums along each direction, in its box and pixel size. The headers have the angles.
Stack project(Context& context, const Image& map, std::span<const Orientation> orientations);

}  // namespace imgcache
