#pragma once

#include <imgcache/processors/shift.hpp>

#include "drift/correction.hpp"
#include "drift/interpolation.hpp"

// Frames resampled as a whole. Beyond its edge, a frame repeats it. The results have no headers.

namespace imgcache::detail {

/// Pixel x of a result is the frame's value at x + the region's corner + its displacement.
Stack displaced_frames(Context& context, const Stack& frames, std::span<const Shift> displacements,
                       const FrameRegion& region, PixelType type);

/// The frames as floats, with x and y halved so many times. Hardly anything aliases below three quarters of
/// the new limit, so a displacement is measured there as in the frames themselves.
Stack reduced_frames(Context& context, const Stack& frames, int halvings, const Correction& correction = {});

}  // namespace imgcache::detail
