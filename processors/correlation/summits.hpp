#pragma once

#include <optional>

#include "common/pixels.hpp"
#include "device/executor.hpp"

namespace imgcache::detail {

/// A Peak as kernels write it.
struct Summit {
  float dx;
  float dy;
  float dz;
  float value;
};

struct Window {
  std::optional<std::int64_t> max_shift;
  /// The pixel of the zero shift.
  Int3 origin{};
};

/// Finds the largest value within the window of each of `count` circular maps.
void find_summits(const Executor& executor, const float* maps, Shape shape, std::int64_t count,
                  const Window& window, Summit* summits);

}  // namespace imgcache::detail
