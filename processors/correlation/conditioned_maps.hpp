#pragma once

#include <imgcache/processors/correlation.hpp>

namespace imgcache::detail {

constexpr bool needs_conditioning(const CcfOptions& options) {
  return options.normalise || options.phase || options.linear;
}

/// ccf() for such options. Without references, the autocorrelation.
Stack conditioned_maps(Context& context, const Stack& images, const Stack* references,
                       const CcfOptions& options);

}  // namespace imgcache::detail
