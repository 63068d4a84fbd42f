#include "cache/acquisition.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>
#include <utility>

#include "cache/computed_source.hpp"
#include "core/interruption.hpp"

namespace imgcache::detail {
namespace {

const GuardCount& this_threads_holds() {
  thread_local const GuardCount count = std::make_shared<std::atomic<int>>(0);
  return count;
}

/// Where a reader that takes the pixels anywhere finds them soonest.
Place nearest(const Entry& entry) {
  if (entry.home) return *entry.home;
  if (entry.current.has(Place::cpu)) return Place::cpu;
  return entry.current.has(Place::gpu) && !entry.zeros() ? Place::gpu : Place::stored;
}

}  // namespace

Acquisition::Acquisition(Store& store, const Transaction& transaction, Store::Deferred& later)
    : store_(store),
      ledger_(store.ledger_),
      transaction_(transaction),
      later_(later),
      trash_(later.trash),
      queue_(transaction.queue != nullptr ? *transaction.queue : store.queue()) {}

void Acquisition::check_requests() const {
  for (auto request = transaction_.requests.begin(); request != transaction_.requests.end(); ++request) {
    if (request->entry->store.get() != &store_) throw InvalidArgument("the image belongs to another cache");
    for (auto earlier = transaction_.requests.begin(); earlier != request; ++earlier) {
      if (earlier->entry == request->entry && (earlier->writes() || request->writes())) {
        throw Busy(fmt::format("image #{} is asked for twice, once for writing", request->entry->id));
      }
    }
  }
}

void Acquisition::obtain(EntryGuards& guards) {
  check_requests();
  guards.reserve(transaction_.requests.size() + 1);
  Store::Lock lock(store_.mutex_);
  try {
    if (!prepare(lock)) return;
  } catch (...) {
    restore_sources();
    throw;
  }
  restore_sources();
  lock_all(guards);
  if (transaction_.mode == AcquireMode::normal) later_.warning.swap(store_.untold_warning_);
}

bool Acquisition::prepare(Store::Lock& lock) {
  for (int failures = 0;;) {
    Turn turn = wait_for_locks(lock);
    if (turn == Turn::ready) turn = compute_missing(lock);
    if (turn == Turn::ready) {
      plan();
      if (new_.bytes == 0 && std::all_of(jobs_.begin(), jobs_.end(), std::mem_fn(&Job::idle))) return true;
      turn = make_room(lock);
    }
    if (turn == Turn::give_up) return false;
    if (turn == Turn::again) continue;
    try {
      make_copies(lock);
      return true;
    } catch (const OutOfMemory&) {
      if (prefetching()) return false;
      if (new_.bytes == 0) throw;  // the host's
      shrink_budget(lock, ++failures);
    }
  }
}

Acquisition::Turn Acquisition::compute_missing(Store::Lock& lock) {
  for (const EntryRequest& request : transaction_.requests) {
    Entry& entry = *request.entry;
    if (request.access == Access::overwrite || !awaits_computing(entry)) continue;
    if (prefetching()) return Turn::give_up;
    std::shared_ptr<Entry> result;
    {
      std::shared_ptr<const ComputedSource> source = computed_source_of(entry);
      const std::int64_t first = entry.source_first;
      const Unlocked unlocked(lock);
      // The source owns entries, and the result is one, so neither may end under the mutex.
      const auto own = std::move(source);
      trash_.free_on(&queue_);
      result = own->compute_range(first, entry.count);
    }
    Entry& made = *result;
    trash_.owners.emplace_back(std::move(result));
    store_.changed_.wait(lock, [&] { return !made.in_transit && !entry.in_transit; });
    if (awaits_computing(entry)) {
      take_over(entry, made);
    } else {  // another thread was quicker
      made.current = {};
      ledger_.settle(made, trash_);
    }
    return Turn::again;
  }
  return Turn::ready;
}

/// Gives the entry the result's copies, wherever they are by now.
void Acquisition::take_over(Entry& entry, Entry& result) {
  computed_.push_back({&entry, std::exchange(entry.source, std::move(result.source)),
                       std::exchange(entry.source_first, result.source_first), entry.version});
  entry.copies = std::exchange(result.copies, {});
  entry.current = std::exchange(result.current, {});
  ledger_.settle(result, trash_);
  if (entry.needs_slot(entry.current)) ledger_.seat(entry);
  ledger_.recharge(entry);
  ledger_.record(TraceEvent::Kind::miss, entry.id, entry.bytes());
  entry.prefetched_at = ledger_.counters.evictions;  // so that its use is not counted as a hit too
}

void Acquisition::restore_sources() {
  for (const Computed& each : computed_) {
    Entry& entry = *each.entry;
    if (entry.version != each.version || entry.in_transit || entry.current.has(Place::stored)) continue;
    entry.source = each.source;
    entry.source_first = each.source_first;
    entry.current = entry.current.with(Place::stored);
  }
}

bool Acquisition::may_wait_for_holders() const { return *this_threads_holds() == 0; }

void Acquisition::wait_for_change(Store::Lock& lock) {
  if (!Waits::are_interruptible()) return store_.changed_.wait(lock);
  store_.changed_.wait_for(lock, std::chrono::milliseconds(50));
  const Unlocked unlocked(lock);
  Interruption::check();
}

Acquisition::Turn Acquisition::wait_for_locks(Store::Lock& lock) {
  for (const EntryRequest& request : transaction_.requests) {
    Entry& entry = *request.entry;
    if (prefetching()) {
      const bool wanted = std::exchange(entry.prefetch_wanted, false);
      if (!wanted || entry.in_transit || entry.writer || entry.current.on_device()) return Turn::give_up;
    }
    const bool held = entry.writer || (request.writes() && entry.readers > entry.brief_readers);
    if (held && !may_wait_for_holders()) {
      throw Busy(fmt::format("image #{} is locked for {}, and this thread holds a guard and so cannot wait",
                             entry.id, entry.writer ? "writing" : "reading"));
    }
    if (held || entry.in_transit || (request.writes() && entry.readers > 0)) {
      entry.waiting_writers += int{request.writes()};
      try {
        wait_for_change(lock);
      } catch (...) {
        entry.waiting_writers -= int{request.writes()};
        throw;
      }
      entry.waiting_writers -= int{request.writes()};
      return Turn::again;
    }
    // New readers let a waiting writer go first, but not for ever: an earlier reader may be waiting for them.
    const bool could_defer =
        !request.writes() && transaction_.mode == AcquireMode::normal && may_wait_for_holders();
    if (entry.waiting_writers > 0 && could_defer && !std::exchange(deferred_, true)) {
      store_.changed_.wait_for(lock, std::chrono::milliseconds(100),
                               [&] { return entry.waiting_writers == 0; });
      return Turn::again;
    }
  }
  return Turn::ready;
}

void Acquisition::plan() {
  jobs_.clear();
  for (const EntryRequest& request : transaction_.requests) {
    Entry* const entry = request.entry.get();
    const auto known = std::ranges::find(jobs_, entry, &Job::entry);
    Job* const job = known != jobs_.end() ? &*known : &jobs_.emplace_back(*entry);
    if (request.place == Place::stored) continue;
    if (request.widens()) job->widens = request.place;
    for (const Move move :
         transition(job->present, request.place, job->widens ? Access::modify : request.access)) {
      job->moves.push_back(move);
      job->present = job->present.with(move.to);
      job->missed = job->missed || on_device(move.to);
      // What is uploaded again and again repays its pinning.
      if (move == Move{Place::cpu, Place::gpu} && entry->pushed_out && entry->bytes() >= 1_MiB)
        job->pins = true;
    }
    job->present = job->present.with(request.place);
    if (request.pins && (job->makes(Place::cpu) || entry->copies.host->could_pin())) job->pins = true;
  }

  new_ = all_ = {.bytes = transaction_.scratch_bytes};
  for (const Job& job : jobs_) {
    const Entry& entry = *job.entry;
    const auto bytes_at = [&](Place place) {
      return (job.makes(place) ? entry.bytes() : 0) + (job.widens == place ? entry.bytes_as_floats() : 0);
    };
    const Room more{bytes_at(Place::gpu) + bytes_at(Place::texture),
                    int{entry.needs_slot(job.present) && entry.slot < 0}, bytes_at(Place::cpu)};
    new_ = {new_.bytes + more.bytes, new_.slots + more.slots, new_.host_bytes + more.host_bytes};
    all_ = {all_.bytes + more.bytes + entry.charged, all_.slots + more.slots + int{entry.slot >= 0},
            all_.host_bytes + more.host_bytes};
  }
  plan_decodings();
}

/// They take turns with one scratch, and only where that is far from making the request too large.
void Acquisition::plan_decodings() {
  std::int64_t scratch = 0;
  for (Job& job : jobs_) {
    const Entry& entry = *job.entry;
    if (!entry.source || std::ranges::count(job.moves, Move{Place::stored, Place::gpu}) == 0) continue;
    job.decoding = Decoding::plan(store_.device().kind(), *entry.source, entry.source_first, entry.count);
    if (!job.decoding) continue;
    const std::int64_t budget = store_.budget();
    const std::int64_t needed = job.decoding->scratch_bytes();
    if (needed > std::max(budget / 4 - all_.bytes, (budget - all_.bytes) / 16)) job.decoding.reset();
    if (job.decoding) scratch = std::max(scratch, needed);
  }
  new_.bytes += scratch;
  all_.bytes += scratch;
}

void Acquisition::note_use(const EntryRequest& request) {
  Entry& entry = *request.entry;
  ledger_.note_use(entry, request.place, request.access);
  if (!on_device(request.place)) return;
  const bool missed = std::any_of(jobs_.begin(), jobs_.end(),
                                  [&](const Job& job) { return job.entry == &entry && job.missed; });
  // A prefetch has counted the miss of the use that follows it.
  if (!missed && !entry.prefetched_at && entry.current.has(request.place)) {
    ledger_.record(TraceEvent::Kind::hit, entry.id, entry.bytes());
  }
  entry.prefetched_at = prefetching() ? std::optional(ledger_.counters.evictions) : std::nullopt;
  entry.prefetch_wanted = false;
}

void Acquisition::lock_all(EntryGuards& guards) {
  const bool brief = transaction_.mode != AcquireMode::normal;
  const bool scoped = transaction_.scoped;
  const auto add = [&](const EntryRequest& request) -> EntryGuard& {
    EntryGuard& guard = guards.emplace_back();
    guard.store_ = scoped ? unowned(store_) : store_.shared_from_this();
    guard.terms_.request = request;
    guard.terms_.exceptions = std::uncaught_exceptions();
    if (on_device(request.place) || request.queued)
      guard.terms_.queue = scoped ? unowned(queue_) : queue_.shared_from_this();
    if (!brief) ++*(guard.terms_.holder = scoped ? unowned(*this_threads_holds()) : this_threads_holds());
    ++(brief ? store_.passing_ : store_.held_);
    return guard;
  };

  for (const EntryRequest& request : transaction_.requests) {
    Entry& entry = *request.entry;
    EntryGuard& guard = add(request);
    guard.terms_.before = entry.current;
    note_use(request);
    if (request.writes()) {
      entry.writer = true;
      entry.current = Places(request.place);
      ++entry.version;
      ledger_.forget(entry, trash_);
    } else {
      ++entry.readers;
      if (brief) ++entry.brief_readers;
    }
    const Place place = request.place == Place::stored ? nearest(entry) : request.place;
    guard.terms_.request.place = place;
    if (place == Place::cpu) guard.data_ = entry.copies.host->data();
    if (place == Place::gpu) guard.data_ = entry.copies.gpu->data();
  }
  if (scratch_) {
    EntryGuard& guard = add({});
    guard.data_ = scratch_->data();
    guard.terms_.scratch = std::move(scratch_);
  }
}

}  // namespace imgcache::detail
