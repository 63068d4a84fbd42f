#pragma once

#include "common/pixels.hpp"
#include "image/batches.hpp"

namespace imgcache::detail {

/// Multiplies the spectra of images by Fourier `factors`, one for all or one for each, and keeps the headers.
/// Real images go through the kernels of correlation, and so need the factors' conjugates.
Stack apply_factors(Context& context, const Stack& images, const Stack& factors);

}  // namespace imgcache::detail
