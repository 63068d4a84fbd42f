#pragma once

#include <cstdint>

namespace imgcache::detail {

constexpr std::int64_t page_bytes = 4096;

/// Host memory for pixels, to be given to free_host(). It is aligned for vector loads, and a block of a page
/// or more has its pages to itself, so that it can be page-locked. Throws OutOfMemory.
void* allocate_host(std::int64_t bytes);
void free_host(void* memory) noexcept;

}  // namespace imgcache::detail
