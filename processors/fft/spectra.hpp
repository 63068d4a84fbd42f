#pragma once

#include "common/operand.hpp"
#include "fft/plans.hpp"

namespace imgcache::detail {

/// fft(), with a choice of how the images are read.
Stack forward(Context& context, const Stack& images, bool texture);

}  // namespace imgcache::detail
