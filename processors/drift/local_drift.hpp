#pragma once

#include <imgcache/processors/drift.hpp>

#include "drift/lapse_frames.hpp"

namespace imgcache::detail {

/// Gives frames whose whole drift is known their local warp from the frame at `origin`.
void add_local_drift(Context& context, const Stack& frames, std::int64_t patches, std::int64_t origin,
                     bool foreign, const LapseReducer& reduce, std::vector<Drift>& drift);

}  // namespace imgcache::detail
