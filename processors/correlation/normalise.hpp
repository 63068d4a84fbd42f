#pragma once

#include "common/pixels.hpp"
#include "correlation/search.hpp"

namespace imgcache::detail {

/// Clips each image to `shape`, removes its mean and scales it so that the inverse FFT of the product of
/// two spectra is their normalised correlation. Starts its Best. A blank or non-finite image becomes zeros.
void normalise(const Executor& executor, const Pixels& images, std::int64_t count, Shape shape, float* to,
               Best* best);

}  // namespace imgcache::detail
