// Results that are remembered with the pixels that they were computed from.

#include <imgcache/core/error.hpp>

#include "cache/store.hpp"

namespace imgcache::detail {

bool Store::recall(const EntryGuard& source, const std::string& key, float* to) {
  Queue& queue = *source.terms_.queue;
  const std::lock_guard lock(mutex_);
  const auto found = source.entry().derived.find(key);
  if (found == source.entry().derived.end()) return false;
  DeviceMemory& memory = *found->second.memory;
  memory.fences.order(queue, false);
  queue.copy(to, memory.data(), memory.bytes());
  memory.fences.note(queue.fence(), false);
  ++ledger_.counters.derived_hits;
  return true;
}

void Store::remember(const EntryGuard& source, const std::string& key, const float* from,
                     std::int64_t bytes) {
  Queue& queue = *source.terms_.queue;
  Trash trash;
  const std::lock_guard lock(mutex_);
  if (source.entry().home || source.entry().derived.contains(key)) return;
  while (!ledger_.has_bytes(bytes)) {
    if (!ledger_.forget_oldest(trash)) return;
  }
  trash.free_on(&queue);  // only the cache's own device memory, which is freed without waiting
  std::unique_ptr<DeviceMemory> memory;
  try {
    memory = std::make_unique<DeviceMemory>(queue, bytes, queue_);
  } catch (const OutOfMemory&) {
    return;
  }
  queue.copy(memory->data(), from, bytes);
  memory->fences.note(queue.fence(), true);
  ledger_.remember(source.entry(), key, std::move(memory));
}

void Store::forget_derived() {
  require_own();
  Trash trash;
  const std::lock_guard lock(mutex_);
  while (ledger_.forget_oldest(trash)) changed_.notify_all();
}

}  // namespace imgcache::detail
