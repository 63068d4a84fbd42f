#pragma once

#include <array>

// Plain values, which threads may share as long as none changes them. Nothing here throws.

namespace imgcache {

/// Maps a particle onto its reference: p' = M (R(alpha) p + t), with p measured from the centre pixel.
/// R = [[cos, sin], [-sin, cos]], and M negates x when mirrored.
struct Pose {
  double alpha = 0;  ///< degrees
  double tx = 0;     ///< pixels
  double ty = 0;
  bool mirror = false;

  bool operator==(const Pose&) const = default;
};

/// EMAN2's 3x4 matrix, row by row, as headers hold it.
struct Transform {
  std::array<float, 12> matrix = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0};

  bool operator==(const Transform&) const = default;
};

Transform to_transform(const Pose& pose);

/// The in-plane pose of a matrix, with 0 <= alpha < 360.
Pose to_pose(const Transform& transform);

}  // namespace imgcache
