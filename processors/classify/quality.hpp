#pragma once

#include <optional>
#include <vector>

#include "classify/class_model.hpp"

// Tells views of a molecule from junk. A projection has the same mass from every side, and a protein has one
// density, so the views of a molecule lie close together in these, while junk is scattered.

namespace imgcache::detail {

constexpr double farthest_typical = 1.7;

/// What stands out of a class's solvent. Lengths are in diameters of the mask.
struct ClassShape {
  double size = 0;       ///< in particles
  double snr = 0;        ///< its power in one particle, over that of the noise in one number
  double round_snr = 0;  ///< the part of it that no turn changes
  double mass = 0;
  double density = 0;  ///< the mean, by mass
  double hollows = 0;  ///< the mass far below the solvent, as beside an edge of carbon, over that above it
  Complex centre{0, 0};
  double extent = 0;  ///< how far it reaches from the middle
  /// From the commonest kind of class, in typical differences between views.
  double distance = 0;
  /// The same if it were centred.
  double centred_distance = 0;

  bool is_typical() const { return distance < farthest_typical; }
};

/// `pixels` has the references, as squares of the basis's side. Molecules may be bright or dark.
std::vector<ClassShape> shapes_of(const WeightedSums& sums, const std::vector<float>& pixels);

/// In the units of ClassShape::distance.
double distance_between(const ClassShape& first, const ClassShape& second);

/// The diameter, as a share of the present one, of a mask that holds the typical classes, if there are any.
std::optional<double> fitting_diameter(const std::vector<ClassShape>& shapes);

}  // namespace imgcache::detail
