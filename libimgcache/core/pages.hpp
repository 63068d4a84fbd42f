#pragma once

#include <cstdint>

namespace imgcache::detail {

/// Host memory for pixels, to be given to std::free. It is aligned for vector loads, and a large block has
/// its pages to itself, so that it can be page-locked. Throws OutOfMemory.
void* allocate_host(std::int64_t bytes);

}  // namespace imgcache::detail
