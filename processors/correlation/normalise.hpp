#pragma once

#include "common/pixels.hpp"
#include "correlation/search.hpp"

namespace imgcache::detail {

enum class Baseline {
  /// Subtracts the mean.
  mean,
  /// Subtracts the mean outside a soft circle, and then keeps only what is inside, so that the image can
  /// turn.
  outside_circle,
};

/// Clips each image to `shape`, removes its baseline and scales it so that the inverse FFT of the product of
/// two spectra is their normalised correlation. Starts its Best. A blank or non-finite image becomes zeros.
void normalise(const Executor& executor, const Pixels& images, std::int64_t count, Baseline baseline,
               Shape shape, float* to, Best* best);

}  // namespace imgcache::detail
