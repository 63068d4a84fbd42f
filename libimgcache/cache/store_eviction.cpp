// The ways down the tiers: from the device to the host, and from either to the disk.

#include <fmt/core.h>

#include <algorithm>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>

#include "cache/store.hpp"

namespace imgcache::detail {
namespace {

/// Calls a function at the end of a scope, however that comes.
template <class Action>
class AtExit {
 public:
  explicit AtExit(Action action) : action_(std::move(action)) {}
  AtExit(const AtExit&) = delete;
  AtExit& operator=(const AtExit&) = delete;
  ~AtExit() { action_(); }

 private:
  Action action_;
};

}  // namespace

void Store::write_to_disk(Lock& lock, Entry& entry) {
  const bool from_host = entry.current.has(Place::cpu);
  std::shared_ptr<const Source> written;
  {
    const Unlocked unlocked(lock);
    const auto extent =
        std::make_shared<SpillFile::Extent>(spill_file_, entry.count, entry.stride(), entry.encoding);
    const auto write = [&](const std::byte* pixels, std::int64_t first, std::int64_t count) {
      workers_->parallel_for(
          count, 1_MiB * entry.count / entry.bytes(), [&](std::int64_t begin, std::int64_t end) {
            extent->write(first + begin, end - begin, pixels + begin * entry.image_bytes());
          });
    };
    if (from_host) {
      entry.copies.host->fences.synchronize(false);
      write(entry.copies.host->raw(), 0, entry.count);
    } else {
      transfers_.download(*entry.copies.gpu, 0, entry.count, entry.image_bytes(), write);
    }
    written = extent;
  }
  entry.source = std::move(written);
  entry.source_first = 0;
  entry.current = entry.current.with(Place::stored);
  ledger_.record(TraceEvent::Kind::write_to_disk, entry.id, entry.bytes());
}

void Store::demote(Lock& lock, Entry& entry, Trash& trash) {
  if (!entry.current.has(Place::gpu) && !entry.current.has(Place::stored)) {
    begin_transit(entry);
    const AtExit arrive([&] { end_transit(entry); });
    write_to_disk(lock, entry);
  }
  entry.current = entry.current.without(Place::cpu);
  ledger_.settle(entry, trash);
  changed_.notify_all();
}

void Store::displace(Lock& lock, Entry& entry, Deferred& later) {
  if (entry.current.dirty()) {
    begin_transit(entry);
    const AtExit arrive([&] { end_transit(entry); });
    while (entry.bytes() <= ledger_.limits.host_bytes && !ledger_.has_host_bytes(entry.bytes())) {
      Entry* const victim = ledger_.host_victim(&Entry::idle);
      if (victim == nullptr) break;
      demote(lock, *victim, later.trash);
    }
    if (ledger_.has_host_bytes(entry.bytes())) {
      ledger_.reserve(0, entry.bytes());
      const AtExit unreserve([&] { ledger_.reserve(0, -entry.bytes()); });
      const Unlocked unlocked(lock);
      later.trash.free_all_but_owners(nullptr);
      auto host = std::make_unique<HostMemory>(entry.bytes());
      transfers_.download(*host, *entry.copies.gpu);
      entry.copies.host = std::move(host);
    } else {
      write_to_disk(lock, entry);
    }
    if (entry.copies.host) entry.current = entry.current.with(Place::cpu);
    ledger_.record(TraceEvent::Kind::download, entry.id, entry.bytes());
    ledger_.record(TraceEvent::Kind::spill, entry.id, entry.bytes());
    later.spills.push_back({entry.id, entry.bytes()});
  }
  ledger_.record(TraceEvent::Kind::evict, entry.id, entry.charged);
  entry.current = entry.current.off_device();
  ledger_.settle(entry, later.trash);
  changed_.notify_all();
}

void Store::evict(Entry& entry) {
  announcing([&](Deferred& later) {
    Lock lock(mutex_);
    entry.prefetch_wanted = false;
    while (entry.in_transit || entry.brief_readers > 0 || (entry.pending_copies > 0 && entry.slot >= 0)) {
      if (entry.pending_copies == 0) {
        changed_.wait(lock);
        continue;
      }
      const Unlocked unlocked(lock);
      end_copies(true);
    }
    if (entry.slot < 0 || entry.home) return;
    if (entry.locked()) throw Busy(fmt::format("image #{} is locked, so it cannot be evicted", entry.id));
    displace(lock, entry, later);
  });
}

void Store::evict_while(Lock& lock, Deferred& later, const std::function<bool()>& too_full) {
  while (too_full()) {
    if (ledger_.forget_oldest(later.trash) || ledger_.drop_spare_array(later.trash)) continue;
    if (Entry* const victim = ledger_.victim(&Entry::idle)) {
      displace(lock, *victim, later);
    } else if (passing_ > 0 &&
               std::any_of(ledger_.slots().begin(), ledger_.slots().end(), [](const Entry* entry) {
                 return entry != nullptr && (entry->in_transit || entry->brief_readers > 0);
               })) {
      changed_.wait(lock);
    } else {
      break;
    }
  }
  const Unlocked unlocked(lock);
  later.trash.free_on(queue_.get());
  backend().trim();
}

void Store::set_limits(const std::function<void(Limits&)>& change) {
  const auto keep_alive = shared_from_this();  // a callback may destroy the Cache
  end_copies();
  announcing([&](Deferred& later) {
    Lock lock(mutex_);
    const std::int64_t bytes_before = ledger_.limits.bytes;
    change(ledger_.limits);
    if (ledger_.limits.bytes != bytes_before) set_usable_bytes(ledger_.limits.bytes);
    host_budget_ = ledger_.limits.host_bytes;
    changed_.notify_all();
    const auto too_full = [&] { return !ledger_.has_bytes(0) || !ledger_.has_slots(0); };
    if (too_full()) evict_while(lock, later, too_full);
    while (!ledger_.has_host_bytes(0)) {
      Entry* const victim = ledger_.host_victim(&Entry::idle);
      if (victim == nullptr) break;
      demote(lock, *victim, later.trash);
    }
  });
}

void Store::flush() {
  const auto keep_alive = shared_from_this();
  end_copies(true);
  announcing([&](Deferred& later) {
    Lock lock(mutex_);
    // Bounded, as other threads may go on filling the cache.
    const std::int64_t last = ledger_.counters.evictions + 2 * ledger_.counters.used_slots;
    evict_while(lock, later,
                [&] { return ledger_.counters.used_bytes > 0 && ledger_.counters.evictions <= last; });
  });
}

void Store::make_way() {
  announcing([&](Deferred& later) {
    Lock lock(mutex_);
    measure_room();
    evict_while(lock, later, [&] { return !ledger_.has_bytes(0); });
  });
}

void Store::measure_room(std::int64_t needed) {
  const std::int64_t room = ledger_.counters.used_bytes + backend().free_bytes();
  // The pool grows in steps of 32 MiB, and FFT plans and kernels take memory outside it.
  const std::int64_t margin = backend().info().kind == DeviceKind::cuda ? std::min(64_MiB, room / 4) : 0;
  set_usable_bytes(std::max(room - margin, std::min(room, needed)));
  measured_at_eviction_ = ledger_.counters.evictions;
}

void Store::set_usable_bytes(std::int64_t bytes) {
  budget_ = ledger_.limits.usable_bytes = std::min(bytes, ledger_.limits.bytes);
}

}  // namespace imgcache::detail
