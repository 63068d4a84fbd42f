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

void EntryGuard::end() noexcept {
  if (!store_) return;
  if (store_->inherited()) {
    if (terms_.holder) --*terms_.holder;
    abandon(std::move(terms_));
  } else {
    store_->release(*this);
  }
  terms_ = {};
  store_.reset();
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

void Store::release(EntryGuard& guard) noexcept {
  EntryGuard::Terms& terms = guard.terms_;
  Entry* const entry = terms.request.entry.get();
  const Place place = terms.request.place;
  const bool writes = terms.request.writes();
  // What a failed overwrite cannot have touched. A user's memory stays current, whatever it holds now.
  const Places intact = terms.used ? terms.before.without(place) : terms.before;
  const bool undone = terms.request.access == Access::overwrite && guard.failing() &&
                      (entry->home ? intact.has(*entry->home) : intact.without(Place::texture) != Places());
  const bool writes_back = writes && !undone && entry->home && entry->home != place;

  if (terms.queue && entry != nullptr && terms.used && place != Place::cpu) {
    terms.queue->declare_use(place == Place::texture ? entry->copies.texture->address() : guard.data(),
                             writes);
  }
  if (writes_back) write_back(guard);
  Fence fence = terms.queue ? terms.queue->fence() : Fence();
  const std::int64_t scratch_bytes = terms.scratch ? terms.scratch->bytes() : 0;
  if (terms.scratch) terms.scratch->free_on(terms.queue.get());

  Trash trash;
  const std::lock_guard lock(mutex_);
  ledger_.reserve(-scratch_bytes);
  if (entry != nullptr) {
    // A guard that its holder never got may not have been ordered after the earlier fences, so it keeps them.
    if (terms.queue) entry->copies.fences(place).note(std::move(fence), writes && terms.used);
    if (undone) entry->current = intact;
    if (writes_back) ledger_.record_copy(place, *entry->home, entry->id, entry->bytes());
    if (writes) {
      entry->writer = false;
    } else {
      --entry->readers;
      if (!terms.holder) --entry->brief_readers;
    }
    // An acquisition in transit uses the copies, and will come here itself.
    const bool goes_home = entry->home && !entry->locked() && !entry->in_transit;
    if (goes_home) entry->current = Places(*entry->home);
    if (writes || goes_home) ledger_.settle(*entry, trash);
  }
  if (terms.holder) --*terms.holder;
  --(terms.holder ? held_ : passing_);
  changed_.notify_all();
}

}  // namespace imgcache::detail
