#pragma once

#include <imgcache/image/context.hpp>

// An image in larger pixels. A windowed sinc gives exactly the pixel size that is asked for along both axes,
// at any shape, and unlike a cropped spectrum it does not join opposite edges.

namespace imgcache::detail {

/// Where a working image lies in its original.
struct Placement {
  Shape shape;
  double factor = 1;  ///< the original's pixels in one of its own
  double left = 0;    ///< the place of its first pixel
  double top = 0;

  double original_x(double x) const { return left + x * factor; }
  double original_y(double y) const { return top + y * factor; }
};

/// Covers an image but for its border of blank or repeated lines.
Placement live_placement(Context& context, const Image& image, double factor);

/// Beyond its edge, the image repeats it.
Image placed(Context& context, const Image& image, const Placement& placement);

/// Back in the original's pixels, bilinearly.
Image unplaced(Context& context, const Image& image, const Placement& placement, Shape original);

}  // namespace imgcache::detail
