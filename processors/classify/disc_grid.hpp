#pragma once

#include <optional>

#include "classify/disc_basis.hpp"
#include "particles/preprocessor.hpp"

namespace imgcache::detail {

/// The square grid on which particles are compared and shifted, and the functions on it. It follows from the
/// options and the diameter alone. Lengths in pixels are in those of the first particle.
struct DiscGrid {
  /// `finest` is in cycles a diameter, `max_shift` in pixels, and `ratios` are the least and the largest
  /// ParticleTerms::pixel_ratio.
  DiscGrid(Shape box, double mask_diameter, double finest, double max_shift, std::array<double, 2> ratios);

  /// In cycles a pixel, at a place among the shells.
  double frequency(double shell) const { return shell / shells_a_cycle / diameter; }
  /// Of a square that holds the disc at every shift.
  int side() const { return basis.side() + 2 * reach; }

  double diameter;
  /// The whole box is sampled so. These are points of the grid if the box is square and has one pixel size,
  /// and otherwise are fine enough to interpolate.
  Shape samples;
  double spacing;  ///< in pixels
  int reach;       ///< the largest shift, in steps
  DiscBasis basis;
};

/// The finest detail worth aligning, in cycles a diameter.
double finest_cycles(const Preprocessor& preprocessor, double diameter);

}  // namespace imgcache::detail
