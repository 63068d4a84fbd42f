#include "ops/passband.hpp"

#include <fmt/core.h>

#include <imgcache/core/error.hpp>

#include "image/require.hpp"

namespace imgcache::detail {

void require_passband(std::string_view operation, std::optional<double> lowpass,
                      std::optional<double> highpass) {
  require_positive(operation, "the lowpass resolution", lowpass);
  require_positive(operation, "the highpass resolution", highpass);
  if (!lowpass || !highpass || *highpass > *lowpass) return;
  throw InvalidArgument(fmt::format(
      "{}: a highpass of {} A and a lowpass of {} A leave nothing: the highpass must be the larger",
      operation, *highpass, *lowpass));
}

}  // namespace imgcache::detail
