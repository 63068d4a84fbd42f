#pragma once

#include <vector>

#include "classify/class_model.hpp"

// Tells views of a molecule from junk.

namespace imgcache::detail {

struct ClassViews {
  WeightedSums sums;
  std::vector<float> pixels;  ///< of the references, as squares of the basis's side
};

/// Of what stands out of a class's solvent, whether that is bright or dark. Lengths are in steps of the grid.
struct ClassShape {
  double mass = 0;
  double power = 0;
  Complex centre{0, 0};
  double gyration = 0;  ///< the radius
  double extent = 0;    ///< the distance of its far end from the middle of the square
};

std::vector<ClassShape> shapes_of(const ClassViews& views);

/// The radius, in steps of the grid, of a mask that holds the molecule in all of its views, if there is one.
std::optional<double> molecule_reach(const ClassViews& views);

struct ClassRating {
  double quality = 0;
  bool good = false;
};

/// `held_out` may be null while the classes are being learnt.
std::vector<ClassRating> rate_classes(const ClassViews& views, const WeightedSums* held_out);

std::int64_t spare_classes(std::int64_t classes);

}  // namespace imgcache::detail
