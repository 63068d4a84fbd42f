#pragma once

#include <imgcache/processors/status.hpp>

#include "drift/lapse_frames.hpp"
#include "drift/sightings.hpp"

namespace imgcache::detail {

/// Follows the specimen through a series of any length, a block of frames at a time. Positions are in the
/// frames' own pixels, from no origin in particular. A `foreign` first frame is a reference from elsewhere.
Sightings track(Context& context, const Stack& frames, bool foreign, const LapseReducer& reduce,
                const Progress& progress);

/// How many reduced frames of a shape are handled together. It does not depend on the budget, so neither do
/// the results.
inline std::int64_t block_frames(Shape reduced, std::int64_t most) {
  return std::clamp<std::int64_t>(
      (std::int64_t{1} << 16) * std::max<std::int64_t>(most, 512) / reduced.size(), 8, most);
}

/// The most frames that make a reference, unless they are faint.
constexpr std::int64_t reference_frames = 128;

}  // namespace imgcache::detail
