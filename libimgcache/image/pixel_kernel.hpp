#pragma once

#include <imgcache/image/map_pixels.hpp>

#include "device/executor.hpp"

namespace imgcache::detail {

/// Runs what pixel_kernel() made.
void run_kernel(const Executor& executor, const PixelKernel& kernel, const PixelBatch& batch);

}  // namespace imgcache::detail
