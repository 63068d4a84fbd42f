#pragma once

#include "drift/comparison.hpp"
#include "drift/matrix.hpp"

// A displacement that varies smoothly over a frame is a sum of modes, whose sizes have a Gaussian prior. The
// modes are chosen so that the patches measure each apart from the others.

namespace imgcache::detail {

/// Patches that cover a region evenly, so many along x and y.
Windows patch_grid(Offset corner, Shape region, Shape patch, Shape counts, double taper_share);

/// What a field may hold: the terms of up to the second degree, and a grid of Gaussian bumps.
struct FieldKind {
  int bumps = 0;         ///< a side
  double bump_size = 1;  ///< beside the linear terms
  bool has_mean = true;  ///< otherwise its mean over the patches is 0
};

class FieldModes {
 public:
  /// `slopes` has each patch of some frames, and shows how much each patch tells.
  FieldModes(const FieldKind& kind, Shape frame, const Windows& patches,
             const std::vector<PeakSlope>& slopes);

  /// Each patch's part of a frame's curvature. They sum to 1.
  const std::vector<double>& shares() const { return shares_; }
  /// A row for each patch, and a column for each mode.
  const Matrix& at_patches() const { return at_patches_; }
  /// Each mode's curvature, where the frame's is 1.
  const std::vector<double>& curvatures() const { return curvatures_; }
  /// A row for each mode, and a column for each node of a square grid over the frame, whose corner is at
  /// `origin`.
  Matrix at_nodes(int side, const Point& origin) const;

 private:
  void add_terms(double x, double y, double weight, double* terms) const;

  FieldKind kind_;
  Shape frame_;
  std::vector<double> shares_;
  std::vector<double> means_;  ///< of the terms, if they are taken away
  Matrix terms_to_modes_;
  Matrix at_patches_;
  std::vector<double> curvatures_;
};

/// The likelihood of the modes' sizes s along x and y is exp(pull s - curvature s^2 / 2).
struct ModeEvidence {
  std::array<Matrix, 2> pulls;
  Matrix curvatures;

  struct Prior {
    double deviation = 0;
    double gain = 0;  ///< in the log of the likelihood, over no field at all
  };
  /// The prior that explains the pulls best.
  Prior best_prior() const;
  /// The most probable sizes.
  Matrix sizes(int axis, double deviation) const;
};

}  // namespace imgcache::detail
