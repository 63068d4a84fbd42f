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
  // Not aligned_alloc: before glibc 2.38 it does not reuse its blocks, so a long pass makes the heap grow.
  void* const block = std::malloc(size + alignment);
  if (block == nullptr) throw OutOfMemory("the host has no room for " + format_bytes(bytes));
  void* const memory =
      static_cast<char*>(block) + (alignment - reinterpret_cast<std::uintptr_t>(block) % alignment);
  static_cast<void**>(memory)[-1] = block;
  // Huge pages make the first touch and page-locking several times faster.
  if (size >= 8_MiB) madvise(memory, size, MADV_HUGEPAGE);
  return memory;
}

void free_host(void* memory) noexcept {
  if (memory != nullptr) std::free(static_cast<void**>(memory)[-1]);
}

}  // namespace imgcache::detail
