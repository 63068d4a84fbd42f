#pragma once

#include <cstdint>
#include <imgcache/core/pose.hpp>
#include <vector>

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

 private:
  struct Blob {
    double x, y, z, sigma;  ///< pixels
  };

  std::int64_t box_;
  std::int64_t views_;
  std::vector<Blob> blobs_;
};

}  // namespace imgcache::jobs
