#pragma once

#include <imgcache/image/context.hpp>
#include <span>

// InvalidArgument is thrown for a shift that is not finite or along an axis that the image lacks, and for a
// wrong number of shifts. Threads may call these at once, each with its own context.

namespace imgcache {

/// In pixels.
struct Shift {
  double dx = 0;
  double dy = 0;
  double dz = 0;
};

/// Moves the content by a Fourier phase ramp, which does not blur. What leaves one edge enters at the other.
/// The header's pose and offset follow. A Fourier image gives a Fourier image.
Image shift(Context& context, const Image& image, const Shift& by);
Stack shift(Context& context, const Stack& images, const Shift& by);
/// With one shift for each image.
Stack shift(Context& context, const Stack& images, std::span<const Shift> by);

}  // namespace imgcache
