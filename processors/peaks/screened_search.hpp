#pragma once

#include "peaks/prepared.hpp"
#include "peaks/screen.hpp"

namespace imgcache::detail {

/// Improves the images' Best, for spectra with packed copies: only the pairs that the screen cannot rule out
/// are searched in float32.
void compare_screened(Context& context, const Screen& screen, std::optional<std::int64_t> max_shift,
                      const PreparedRange& images, const PreparedRange& references);

}  // namespace imgcache::detail
