#pragma once

#include <imgcache/image/context.hpp>

// A transform in float32 spreads the rounding of a large mean, as raw counts have, over all frequencies.
// These first subtract a pivot from each image: the median of three of its pixels, which needs no pass of its
// own.

namespace imgcache::detail {

/// For a filter that removes the mean anyway.
Stack without_pivots(Context& context, const Stack& images);

/// fft(), with the pivots restored at frequency 0.
Stack precise_spectra(Context& context, const Stack& images);

}  // namespace imgcache::detail
