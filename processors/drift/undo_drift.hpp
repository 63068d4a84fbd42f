#pragma once

#include <imgcache/processors/drift.hpp>

#include "drift/interpolation.hpp"

// The parts of undo_drift(), for a series that comes batch by batch.

namespace imgcache::detail {

/// What all frames with the status ok cover once they are moved back. Throws InvalidArgument if that is
/// nothing.
FrameRegion shared_region(Shape shape, std::span<const Drift> drift);

/// The result is rounded and clamped to `type` if that is an integer, and is otherwise float32.
Stack undo_drift_in(Context& context, const Stack& frames, std::span<const Drift> drift,
                    const FrameRegion& region, PixelType type);

}  // namespace imgcache::detail
