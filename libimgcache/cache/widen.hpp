#pragma once

#include "core/encoding.hpp"
#include "device/executor.hpp"

namespace imgcache::detail {

/// Gives `count` images of `image_pixels` as floats. Both ends are in the memory that the executor works on.
void widen_images(const Executor& executor, Encoding encoding, const std::byte* from,
                  std::int64_t image_pixels, std::int64_t count, float* to);

}  // namespace imgcache::detail
