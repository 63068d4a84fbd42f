#pragma once

#include "drift/interpolation.hpp"
#include "drift/sightings.hpp"

namespace imgcache::detail {

/// The edge of a field stop stays with the camera, and may hold frames still whose specimen moves. Then the
/// quarters of their middle agree on a motion, as they do not if one cell crawls through a still field.
/// Returns that middle. `series` has been searched.
std::optional<FrameRegion> moving_middle(Context& context, const Series& series);

}  // namespace imgcache::detail
