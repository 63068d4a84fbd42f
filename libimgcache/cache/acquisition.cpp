#include "cache/acquisition.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>
#include <utility>

namespace imgcache::detail {
namespace {

const HoldCount& this_threads_holds() {
  thread_local const HoldCount count = std::make_shared<std::atomic<int>>(0);
  return count;
}

bool on_device(Place place) { return place == Place::gpu || place == Place::texture; }

/// Where a reader that takes the pixels anywhere finds them soonest.
Place nearest(const Entry& entry) {
  if (entry.current.has(Place::cpu)) return Place::cpu;
  return entry.current.has(Place::gpu) && !entry.zeros() ? Place::gpu : Place::stored;
}

}  // namespace

Acquisition::Acquisition(Store& store, const Demand& demand)
    : store_(store),
      ledger_(store.ledger_),
      demand_(demand),
      queue_(demand.queue != nullptr ? *demand.queue : store.queue()) {}

Leases Acquisition::run() {
  check_claims();
  Leases leases;
  try {
    leases = obtain();
  } catch (...) {
    try {
      store_.announce(spills_);
    } catch (...) {
      // The first error is the one to report.
    }
    throw;
  }
  store_.announce(spills_);
  hand_over(leases);
  return leases;
}

void Acquisition::check_claims() const {
  for (auto claim = demand_.claims.begin(); claim != demand_.claims.end(); ++claim) {
    if (claim->entry->store.get() != &store_) throw InvalidArgument("the image belongs to another cache");
    for (auto earlier = demand_.claims.begin(); earlier != claim; ++earlier) {
      if (earlier->entry == claim->entry && (earlier->writes() || claim->writes())) {
        throw Busy(fmt::format("image #{} is asked for twice, once for writing", claim->entry->id));
      }
    }
  }
}

Leases Acquisition::obtain() {
  Leases leases;
  leases.reserve(demand_.claims.size() + 1);
  Store::Lock lock(store_.mutex_);
  for (Turn turn = Turn::again; turn != Turn::ready;) {
    turn = wait_for_locks(lock);
    if (turn == Turn::ready) {
      plan();
      turn = make_room(lock);
    }
    if (turn == Turn::give_up) return leases;
  }

  if (new_bytes_ > 0 || std::any_of(jobs_.begin(), jobs_.end(), [](const Job& job) { return !job.idle(); })) {
    reserve();
    lock.unlock();
    try {
      trash_.free_on(&queue_);
      for (Job& job : jobs_) execute(job);
      if (demand_.scratch_bytes > 0) {
        scratch_ = std::make_unique<DeviceMemory>(queue_, demand_.scratch_bytes, store_.queue_);
      }
    } catch (...) {
      lock.lock();
      abandon();
      throw;
    }
    lock.lock();
    unreserve(new_bytes_ - demand_.scratch_bytes);
    for (Job& job : jobs_) commit(job);
  }
  lock_all(leases);
  return leases;
}

bool Acquisition::may_wait_for_holders() const { return *this_threads_holds() == 0; }

Acquisition::Turn Acquisition::wait_for_locks(Store::Lock& lock) {
  for (const Claim& claim : demand_.claims) {
    Entry& entry = *claim.entry;
    if (demand_.manner == Manner::prefetch) {
      const bool wanted = std::exchange(entry.prefetch_wanted, false);
      if (!wanted || entry.in_transit || entry.writer || entry.current.on_device()) return Turn::give_up;
    }
    const bool held = entry.writer || (claim.writes() && entry.readers > entry.brief_readers);
    if (held && !may_wait_for_holders()) {
      throw Busy(fmt::format("image #{} is locked for {}, and this thread holds a guard and so cannot wait",
                             entry.id, entry.writer ? "writing" : "reading"));
    }
    if (held || entry.in_transit || (claim.writes() && entry.readers > 0)) {
      store_.changed_.wait(lock);
      return Turn::again;
    }
  }
  return Turn::ready;
}

void Acquisition::plan() {
  jobs_.clear();
  for (const Claim& claim : demand_.claims) {
    Entry* const entry = claim.entry.get();
    auto job = std::find_if(jobs_.begin(), jobs_.end(), [&](const Job& each) { return each.entry == entry; });
    if (job == jobs_.end()) job = jobs_.insert(job, Job{.entry = entry, .present = entry->current});
    if (claim.place == Place::stored) continue;
    for (const Move move : transition(job->present, claim.place, claim.access)) {
      job->moves.push_back(move);
      job->present = job->present.with(move.to);
      job->missed = job->missed || on_device(move.to);
    }
    job->present = job->present.with(claim.place);
  }
  new_bytes_ = demand_.scratch_bytes;
  new_slots_ = 0;
  for (const Job& job : jobs_) {
    new_bytes_ += (static_cast<int>(job.makes(Place::gpu)) + static_cast<int>(job.makes(Place::texture))) *
                  job.entry->bytes;
    new_slots_ += static_cast<int>(job.present.on_device() && job.entry->slot < 0);
  }
}

bool Acquisition::claims(const Entry& entry) const {
  return std::any_of(jobs_.begin(), jobs_.end(), [&](const Job& job) { return job.entry == &entry; });
}

Acquisition::Turn Acquisition::make_room(Store::Lock& lock) {
  if (new_bytes_ == 0 && new_slots_ == 0) return Turn::ready;
  const bool prefetching = demand_.manner == Manner::prefetch;
  std::int64_t own_bytes = new_bytes_;
  std::int64_t own_slots = new_slots_;
  for (const Job& job : jobs_) {
    own_bytes += job.entry->charged;
    own_slots += static_cast<int>(job.entry->slot >= 0);
  }
  if (own_bytes > ledger_.budget() || own_slots > ledger_.slot_limit()) {
    throw CacheFull(fmt::format(
        "the cache is too small: the work needs {} and {} slots at once, but it has {} and {}",
        format_bytes(own_bytes), own_slots, format_bytes(ledger_.budget()), ledger_.slot_limit()));
  }

  // A spare array that fits is already on the ledger.
  const auto spare_bytes = [&] {
    std::int64_t bytes = 0;
    for (const Job& job : jobs_) {
      if (job.makes(Place::texture) && ledger_.has_spare_array(job.entry->extent())) bytes = job.entry->bytes;
    }
    return bytes;
  };
  while (!ledger_.has_bytes(new_bytes_ - spare_bytes()) || !ledger_.has_slots(new_slots_)) {
    if (ledger_.has_slots(new_slots_) && (ledger_.forget_oldest(trash_) || ledger_.drop_spare_array(trash_)))
      continue;
    Entry* const victim = ledger_.victim([&](const Entry& entry) {
      const bool spared = prefetching && (entry.current.dirty() || entry.prefetched);
      return !entry.locked() && !entry.in_transit && !spared && !claims(entry);
    });
    if (victim != nullptr) {
      const bool unlocks = victim->current.dirty();
      store_.displace(lock, *victim, trash_, spills_);
      if (unlocks) return Turn::again;
    } else if (prefetching) {
      return Turn::give_up;
    } else if (!trash_.empty()) {
      lock.unlock();  // others may use the room that we made while we wait
      trash_.free_on(nullptr);
      lock.lock();
      return Turn::again;
    } else if (store_.passing_ > 0 || (store_.held_ > 0 && may_wait_for_holders())) {
      store_.changed_.wait(lock);
      return Turn::again;
    } else {
      refuse();
    }
  }
  return Turn::ready;
}

void Acquisition::refuse() const {
  throw CacheFull(fmt::format("the cache is full: {} and {} more slots were asked for, but {}",
                              format_bytes(new_bytes_), new_slots_, ledger_.describe_locks()));
}

void Acquisition::reserve() {
  std::int64_t reused = 0;
  for (Job& job : jobs_) {
    store_.begin_transit(*job.entry);
    if (job.present.on_device()) ledger_.seat(*job.entry);
    if (job.makes(Place::texture)) job.fresh.texture = ledger_.take_spare_array(job.entry->extent());
    if (job.fresh.texture) reused += job.entry->bytes;
  }
  ++store_.passing_;  // the reservation itself, for a demand of scratch alone
  ledger_.reserve(new_bytes_ - reused);
}

void Acquisition::unreserve(std::int64_t bytes) {
  ledger_.reserve(-bytes);
  --store_.passing_;
  store_.changed_.notify_all();
}

void Acquisition::execute(Job& job) {
  const Entry& entry = *job.entry;
  Copies& fresh = job.fresh;
  if (job.makes(Place::cpu)) fresh.host = std::make_unique<HostMemory>(entry.bytes);
  if (job.makes(Place::gpu)) {
    fresh.gpu = demand_.adopted != nullptr
                    ? std::move(*demand_.adopted)
                    : std::make_unique<DeviceMemory>(queue_, entry.bytes, store_.queue_);
  }
  if (job.makes(Place::texture)) {
    if (!fresh.texture)
      fresh.texture = std::make_unique<ArrayMemory>(store_.backend().make_array(entry.extent()));
    fresh.texture->fences.order(queue_, true);
  }
  for (const Move move : job.moves) copy(job, move);
}

void Acquisition::copy(Job& job, Move move) {
  const Entry& entry = *job.entry;
  const auto pick = [](const auto& fresh, const auto& old) { return fresh ? fresh.get() : old.get(); };
  HostMemory* const host = pick(job.fresh.host, entry.copies.host);
  DeviceMemory* const gpu = pick(job.fresh.gpu, entry.copies.gpu);
  ArrayMemory* const texture = pick(job.fresh.texture, entry.copies.texture);
  const auto end = [&](Place place) -> BoxEnd {
    if (place == Place::texture) return {.array = texture->array.get(), .extent = entry.extent()};
    return {.memory = place == Place::gpu ? gpu->data() : host->data(), .extent = entry.extent()};
  };
  const auto fences = [&](Place place) -> Fences& {
    return place == Place::texture ? texture->fences : place == Place::gpu ? gpu->fences : host->fences;
  };
  Transfers& transfers = store_.transfers_;

  if (move.to == Place::cpu) {
    if (move.from == Place::gpu && !entry.zeros()) return transfers.download(*host, *gpu);
    return transfers.load(entry.source.get(), entry.source_first, entry.count, entry.stride(), host->data());
  }

  // Also after a failure, part of the copy may be in flight.
  bool reads_later = move.from != Place::stored;
  const auto note_fences = [&] {
    const Fence fence = queue_.fence();
    fences(move.to).note(fence, true);
    if (reads_later) store_.observe([&] { fences(move.from).note(fence, false); });
  };
  try {
    if (reads_later) fences(move.from).order(queue_, false);
    if (move.from == Place::stored && entry.zeros()) {
      queue_.clear(gpu->data(), entry.bytes);
    } else if (move.from == Place::stored) {
      transfers.load_to_device(queue_, *entry.source, entry.source_first, entry.count, entry.stride(),
                               gpu->data());
    } else if (move == Move{Place::cpu, Place::gpu}) {
      reads_later = transfers.uploads_directly(*host);
      transfers.upload(queue_, gpu->data(), *host);
    } else {
      queue_.copy_box(end(move.to), end(move.from), entry.extent());
    }
  } catch (...) {
    note_fences();
    throw;
  }
  note_fences();
}

void Acquisition::commit(Job& job) {
  Entry& entry = *job.entry;
  if (job.fresh.host) entry.copies.host = std::move(job.fresh.host);
  if (job.fresh.gpu) entry.copies.gpu = std::move(job.fresh.gpu);
  if (job.fresh.texture) entry.copies.texture = std::move(job.fresh.texture);
  ledger_.recharge(entry);
  if (job.missed) ledger_.record(TraceEvent::Kind::miss, entry.id, entry.bytes);
  for (const Move move : job.moves) {
    entry.current = entry.current.with(move.to);
    if (on_device(move.from) && on_device(move.to)) {
      ledger_.record(TraceEvent::Kind::device_copy, entry.id, entry.bytes);
    } else if (on_device(move.from) != on_device(move.to) && !(entry.zeros() && move.from != Place::cpu)) {
      ledger_.record(on_device(move.to) ? TraceEvent::Kind::upload : TraceEvent::Kind::download, entry.id,
                     entry.bytes);
    }
  }
  store_.end_transit(entry);
}

void Acquisition::abandon() {
  unreserve(new_bytes_);
  for (Job& job : jobs_) {
    // An entry that others read keeps its copies; one that had none on the device gives its slot back.
    ledger_.settle(*job.entry, trash_);
    store_.end_transit(*job.entry);
  }
}

void Acquisition::lock_all(Leases& leases) {
  const bool brief = demand_.manner != Manner::normal;
  const auto add = [&](const Claim& claim) -> Lease& {
    Lease& lease = leases.emplace_back();
    lease.store_ = store_.shared_from_this();
    lease.terms_.claim = claim;
    lease.terms_.exceptions = std::uncaught_exceptions();
    if (on_device(claim.place)) lease.terms_.queue = queue_.shared_from_this();
    if (!brief) ++*(lease.terms_.holder = this_threads_holds());
    ++(brief ? store_.passing_ : store_.held_);
    return lease;
  };

  for (const Claim& claim : demand_.claims) {
    Entry& entry = *claim.entry;
    Lease& lease = add(claim);
    lease.terms_.before = entry.current;
    if (on_device(claim.place)) {
      const bool missed = std::any_of(jobs_.begin(), jobs_.end(),
                                      [&](const Job& job) { return job.entry == &entry && job.missed; });
      const bool prefetched = std::exchange(entry.prefetched, demand_.manner == Manner::prefetch);
      if (!missed && !prefetched && entry.current.has(claim.place)) {
        ledger_.record(TraceEvent::Kind::hit, entry.id, entry.bytes);
      }
      entry.prefetch_wanted = false;
    }
    if (claim.writes()) {
      entry.writer = true;
      entry.current = Places(claim.place);
      ++entry.version;
      ledger_.forget(entry, trash_);
    } else {
      ++entry.readers;
      if (brief) ++entry.brief_readers;
    }
    const Place place = claim.place == Place::stored ? nearest(entry) : claim.place;
    lease.terms_.claim.place = place;
    if (place == Place::cpu) lease.data_ = entry.copies.host->data();
    if (place == Place::gpu) lease.data_ = entry.copies.gpu->data();
  }
  if (scratch_) {
    Lease& lease = add({});
    lease.data_ = scratch_->data();
    lease.terms_.scratch = std::move(scratch_);
  }
}

void Acquisition::hand_over(Leases& leases) {
  for (const Lease& lease : leases) {
    const Claim& claim = lease.terms_.claim;
    if (!claim.entry) continue;
    Copies& copies = claim.entry->copies;
    if (claim.place == Place::cpu) {
      copies.host->fences.synchronize(claim.writes());
    } else if (lease.terms_.queue) {
      (claim.place == Place::gpu ? copies.gpu->fences : copies.texture->fences).order(queue_, claim.writes());
    }
  }
  for (Lease& lease : leases) lease.terms_.used = true;
}

}  // namespace imgcache::detail
