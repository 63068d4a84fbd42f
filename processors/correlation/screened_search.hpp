#pragma once

#include "correlation/screen.hpp"
#include "correlation/search.hpp"

namespace imgcache::detail {

/// Comparison::compare() for spectra with packed copies: only the pairs that the screen cannot rule out are
/// searched in float32.
void compare_screened(Context& context, const Screen& screen, std::optional<std::int64_t> max_shift,
                      const PreparedRange& images, const PreparedRange& references);

}  // namespace imgcache::detail
