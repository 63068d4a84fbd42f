#pragma once

#include <cstdint>
#include <imgcache/core/pose.hpp>
#include <imgcache/processors/project.hpp>
#include <vector>

#include "core/workers.hpp"

namespace imgcache::jobs {

/// A position from the centre pixel.
struct Point {
  double x = 0;
  double y = 0;
};

/// The point of a particle that `pose` maps onto `target` in its reference.
Point source_of(const Pose& pose, Point target);

/// An object without symmetry that fills about 0.6 of the box: a chain of Gaussian blobs. A blob's projection
/// is a Gaussian again, so images at any pose are exact and need no interpolation.
class Phantom {
 public:
  /// The directions of the views are spread over a hemisphere.
  Phantom(std::int64_t box, std::int64_t views);

  /// Adds to box x box pixels, times `scale`, the image that `pose` maps onto the projection `view`.
  void project(std::int64_t view, const Pose& pose, double scale, float* pixels) const;
  /// The same for a square of any side, with the box's centre on `centre`, which counts from pixel 0.
  void project_at(std::int64_t view, const Pose& pose, double scale, Point centre, std::int64_t side,
                  float* pixels) const;
  /// Adds to box x box x box voxels the map that has those projections.
  void add_to_map(double scale, float* voxels) const;

  Orientation direction(std::int64_t view) const;
  /// The scale at which the views have variance 1 within 0.35 of the box from the centre.
  double unit_scale(detail::Workers& workers) const;

 private:
  struct Blob {
    double x, y, z, sigma;  ///< pixels
  };

  double cos_tilt_of(std::int64_t view) const;

  std::int64_t box_;
  std::int64_t views_;
  std::vector<Blob> blobs_;
};

}  // namespace imgcache::jobs
