#include "core/pages.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>

#include "core/portable.hpp"

namespace imgcache::detail {

void* allocate_host(std::int64_t bytes) {
  const std::int64_t alignment = bytes >= page_bytes ? page_bytes : 64;
  const std::int64_t size = divide_up(std::max<std::int64_t>(bytes, 1), alignment) * alignment;
  void* memory = std::aligned_alloc(alignment, size);
  if (memory == nullptr) throw OutOfMemory("the host has no room for " + format_bytes(bytes));
  // Huge pages make the first touch and page-locking several times faster.
  if (size >= 8_MiB) madvise(memory, size, MADV_HUGEPAGE);
  return memory;
}

}  // namespace imgcache::detail
