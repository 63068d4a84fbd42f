#include "cache/entry_guard.hpp"

#include <exception>

#include "cache/store.hpp"

namespace imgcache::detail {

EntryGuard& EntryGuard::operator=(EntryGuard&& other) noexcept {
  end();
  store_ = std::move(other.store_);
  terms_ = std::move(other.terms_);
  data_ = other.data_;
  return *this;
}

bool EntryGuard::failing() const { return !terms_.used || std::uncaught_exceptions() > terms_.exceptions; }

void EntryGuard::order_after_fences() const {
  const EntryRequest& request = terms_.request;
  if (!request.entry) return;
  if (terms_.queue) {
    entry().copies.fences(request.place).order(*terms_.queue, request.writes());
  } else if (request.place == Place::cpu) {
    entry().copies.host->fences.synchronize(request.writes());
  }
}

bool EntryGuard::is_undone() const {
  if (terms_.request.access != Access::overwrite || !failing()) return false;
  // A user's memory stays current, whatever it holds now.
  const std::optional<Place> home = entry().home;
  return home ? intact().has(*home) : intact().without(Place::texture) != Places();
}

bool EntryGuard::writes_back() const {
  return terms_.request.writes() && entry().home && entry().home != place() && !is_undone();
}

void EntryGuard::end_all(std::span<EntryGuard> guards) noexcept {
  if (guards.empty() || !guards.front().store_) return;
  Store& store = *guards.front().store_;
  const bool inherited = store.inherited();
  if (!inherited) store.release(guards);
  for (EntryGuard& guard : guards) {
    if (inherited) {
      if (guard.terms_.holder) --*guard.terms_.holder;
      abandon(std::move(guard.terms_));
    }
    guard.terms_ = {};
    guard.store_.reset();
  }
}

void Store::write_back(const EntryGuard& guard) noexcept {
  const Entry& entry = guard.entry();
  Queue& queue = guard.terms_.queue ? *guard.terms_.queue : *queue_;
  float* const home = entry.home == Place::cpu ? entry.copies.host->data() : entry.copies.gpu->data();
  retry_in_destructor([&] {
    entry.copies.fences(*entry.home).order(queue, true);
    queue.copy(home, guard.data(), entry.bytes());
    queue.synchronize();
  });
}

void Store::release(std::span<EntryGuard> guards) noexcept {
  Queue* queue = nullptr;
  for (const EntryGuard& guard : guards) {
    const EntryGuard::Terms& terms = guard.terms_;
    if (terms.queue) queue = terms.queue.get();
    if (terms.queue && terms.request.entry && terms.used && guard.place() != Place::cpu) {
      queue->declare_use(
          guard.place() == Place::texture ? guard.entry().copies.texture->address() : guard.data(),
          terms.request.writes());
    }
    if (guard.writes_back()) write_back(guard);
  }
  const Fence fence = queue != nullptr ? queue->fence() : Fence();
  if (const auto& scratch = guards.back().terms_.scratch) scratch->free_on(queue);

  Trash trash;
  const std::lock_guard lock(mutex_);
  for (const EntryGuard& guard : guards) {
    const EntryGuard::Terms& terms = guard.terms_;
    if (terms.scratch) ledger_.reserve(-terms.scratch->bytes());
    if (terms.request.entry) unlock(guard, fence, trash);
    if (terms.holder) --*terms.holder;
    --(terms.holder ? held_ : passing_);
  }
  changed_.notify_all();
}

void Store::unlock(const EntryGuard& guard, const Fence& fence, Trash& trash) noexcept {
  const EntryGuard::Terms& terms = guard.terms_;
  Entry& entry = guard.entry();
  const bool writes = terms.request.writes();
  // A guard that its holder never got may not have been ordered after the earlier fences, so it keeps them.
  if (terms.queue) entry.copies.fences(guard.place()).note(fence, writes && terms.used);
  if (guard.is_undone()) entry.current = guard.intact();
  if (guard.writes_back()) ledger_.record_copy(guard.place(), *entry.home, entry.id, entry.bytes());
  if (writes) {
    entry.writer = false;
  } else {
    --entry.readers;
    if (!terms.holder) --entry.brief_readers;
  }
  // An acquisition in transit uses the copies, and will come here itself.
  const bool goes_home = entry.home && !entry.locked() && !entry.in_transit;
  if (goes_home) entry.current = Places(*entry.home);
  if (writes || goes_home) ledger_.settle(entry, trash);
}

}  // namespace imgcache::detail
