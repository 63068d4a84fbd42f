#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pictures/canvas.hpp"

namespace imgcache::jobs {

/// The pixels of a 2D image, or of a volume's slice, on their way to a picture.
struct Plane {
  int nx = 0;
  int ny = 0;
  std::vector<float> pixels;
};

/// Averages square blocks, so that no side is longer than `longest`. A block is finite if any pixel of it is.
Plane shrunk(const float* pixels, std::int64_t nx, std::int64_t ny, int longest);

/// The values of black and of white.
struct GreyRange {
  double low = 0;
  double high = 0;
};

/// One for all of the planes, which a few outliers do not change.
GreyRange robust_contrast(std::span<const Plane> planes);

/// With y upwards, and `zoom` dots on each side of a pixel, or more across a plane too thin to see.
Canvas draw_plane(const Plane& plane, GreyRange contrast, int zoom = 1);

/// A row of any length, as a curve from its lowest to its highest value.
Canvas draw_curve(std::span<const float> row, int width, int height);

}  // namespace imgcache::jobs
