#pragma once

#include "drift/dose_sum.hpp"
#include "drift/lit_area.hpp"
#include "drift/sightings.hpp"

namespace imgcache::detail {

/// Fits the motion of a movie to all patches of all frames at once. The series was reduced so many times, and
/// has the positions to start from. `wear` is for the reduced pixels. Returns the drift from the first frame,
/// in the pixels of the movie.
std::vector<Drift> fit_motion(Context& context, const Series& series, const LitArea& lit, int halvings,
                              const Wear& wear, bool local);

}  // namespace imgcache::detail
