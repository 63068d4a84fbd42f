#pragma once

#include <imgcache/processors/correlation.hpp>

namespace imgcache::detail {

constexpr bool needs_conditioning(const CcfOptions& options) {
  return options.normalise || options.phase || options.linear;
}

/// ccf() for such options. Without references, the autocorrelation.
Stack conditioned_maps(Context& context, const Stack& images, const Stack* references,
                       const CcfOptions& options);

/// With a mean of 0 and a Euclidean norm of 1. A blank image becomes zeros, and one that is not finite NaNs.
Stack normalised(Context& context, const Stack& images);

}  // namespace imgcache::detail
