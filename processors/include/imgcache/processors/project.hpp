#pragma once

#include <imgcache/image/context.hpp>
#include <memory>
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

/// Directions about `step` degrees apart, from 0.1 to 180, with psi 0, no two of which the symmetry makes
/// alike. That is Cn, Dn, T, O, I, or I1 to I4, on RELION's axes. Neighbours in the list are mostly
/// neighbours on the sphere.
std::vector<Orientation> even_directions(double step, std::string_view symmetry = "C1");

/// The map's sums along each direction, in its box and pixel size. The headers have the angles.
Stack project(Context& context, const Image& map, std::span<const Orientation> orientations);

/// Does project() for one batch of orientations after another, and transforms the map only once. It uses the
/// context, which must outlive it, and is for that context's thread.
class Projector {
 public:
  Projector(Context& context, const Image& map);

  Stack project(std::span<const Orientation> orientations) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace imgcache
