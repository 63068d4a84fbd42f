#pragma once

#include <imgcache/image/context.hpp>

// InvalidArgument is thrown for operands that differ in shape or domain. Threads may call these at once, each
// with its own context.

namespace imgcache {

// Ring r holds the pixels whose distance from the centre rounds to r. In a spectrum, that is the frequency
// r / n cycles a pixel, where n is the longest side, and the rings end at n / 2. In a volume they are shells.

/// A 1D image of the mean in each ring. Of a real image, that is of its pixels about the centre pixel, out to
/// half the shortest side. Of a Fourier image, it is of the power.
Image radial_profile(Context& context, const Image& image);
Stack radial_profile(Context& context, const Stack& images);

/// The Fourier ring, or shell, correlation as a 1D image. It is 0 where either has no power. "ring_width" in
/// its header is the step between rings in 1 / angstroms, or in 1 / pixels if their size is not known.
Image frc(Context& context, const Image& image, const Image& other);
/// With one other for all images, or one for each.
Stack frc(Context& context, const Stack& images, const Stack& others);

/// Where a curve of frc() first falls below the threshold, or else its last ring, in angstroms or pixels.
double resolution(const Image& curve, double threshold = 0.143);

}  // namespace imgcache
