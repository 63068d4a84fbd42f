// How an acquisition finds room on the device and the host.

#include <fmt/core.h>

#include <algorithm>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>

#include "cache/acquisition.hpp"

namespace imgcache::detail {

bool Acquisition::may_go(const Entry& entry) const {
  // A prefetch runs no user's code, so it neither spills nor calls a deleter.
  if (prefetching() && (entry.current.dirty() || (entry.copies.gpu && entry.copies.gpu->adopted())))
    return false;
  return entry.idle() &&
         std::none_of(jobs_.begin(), jobs_.end(), [&](const Job& job) { return job.entry == &entry; });
}

void Acquisition::check_fit() {
  const Limits& limits = ledger_.limits;
  if (all_.host_bytes > limits.host_bytes) {
    throw CacheFull(
        fmt::format("the cache's host budget is too small: the work needs {} at once, but it has {}",
                    format_bytes(all_.host_bytes), format_bytes(limits.host_bytes)),
        CacheFull::Budget::host);
  }
  if (new_.bytes == 0) return;
  if (all_.bytes > limits.bytes || all_.slots > limits.slots) {
    throw CacheFull(
        fmt::format("the cache is too small: the work needs {} and {} slots at once, but it has {} and {}",
                    format_bytes(all_.bytes), all_.slots, format_bytes(limits.bytes), limits.slots));
  }
  // The program that took the memory may have given it back.
  constexpr std::int64_t evictions_between_looks = 32;
  const bool look_again =
      all_.bytes > limits.usable_bytes ||
      ledger_.counters.evictions >= store_.measured_at_eviction_ + evictions_between_looks;
  if (limits.usable_bytes < limits.bytes && look_again) store_.measure_room(all_.bytes);
  if (all_.bytes > limits.usable_bytes) report_shortage();
}

Acquisition::Turn Acquisition::make_room(Store::Lock& lock) {
  check_fit();
  const auto eligible = [this](const Entry& entry) { return may_go(entry); };
  // A spare array that fits is already on the ledger.
  const auto has_bytes = [&] {
    std::int64_t spare = 0;
    for (const Job& job : jobs_) {
      if (job.makes(Place::texture) && ledger_.has_spare_array(job.entry->extent()))
        spare = job.entry->bytes();
    }
    return ledger_.has_bytes(new_.bytes - spare);
  };

  while (new_.bytes > 0 && (!has_bytes() || !ledger_.has_slots(new_.slots))) {
    store_.lacked_slots_ = !ledger_.has_slots(new_.slots);
    if (!store_.lacked_slots_ && (ledger_.forget_oldest(trash_) || ledger_.drop_spare_array(trash_)))
      continue;
    Entry* const victim = ledger_.victim(eligible, !prefetching());
    if (victim == nullptr) return wait_for_room(lock, false);
    const bool unlocks = victim->current.dirty();
    victim->pushed_out = true;
    store_.displace(lock, *victim, later_);
    if (unlocks) return Turn::again;
  }

  if (new_.host_bytes == 0 || ledger_.has_host_bytes(new_.host_bytes)) return Turn::ready;
  Entry* const victim = ledger_.host_victim(eligible);
  if (victim == nullptr) return wait_for_room(lock, true);
  store_.demote(lock, *victim, trash_);
  return Turn::again;
}

Acquisition::Turn Acquisition::wait_for_room(Store::Lock& lock, bool on_host) {
  if (prefetching()) return Turn::give_up;
  if (!trash_.empty() || !store_.pending_copies_.empty()) {
    const Unlocked unlocked(lock);
    trash_.free_on(nullptr);  // others may use the room that we made while we wait
    store_.end_copies(true);
    return Turn::again;
  }
  if (store_.passing_ > 0 || (store_.held_ > 0 && may_wait_for_holders())) {
    wait_for_change(lock);
    return Turn::again;
  }
  const Limits& limits = ledger_.limits;
  if (on_host) {
    throw CacheFull(fmt::format("the cache's host budget is full: {} was asked for, but {} of {} is locked",
                                format_bytes(new_.host_bytes), format_bytes(ledger_.counters.host_bytes),
                                format_bytes(limits.host_bytes)),
                    CacheFull::Budget::host);
  }
  if (const std::int64_t usable = limits.usable_bytes; usable < limits.bytes && !store_.lacked_slots_) {
    store_.measure_room(ledger_.counters.used_bytes + new_.bytes);
    if (limits.usable_bytes > usable) return Turn::again;
  }
  throw CacheFull(fmt::format("the cache is full: {} and {} more slots were asked for, but {}",
                              format_bytes(new_.bytes), new_.slots, describe_locks(ledger_)));
}

void Acquisition::shrink_budget(Store::Lock& lock, int failures) {
  {
    const Unlocked unlocked(lock);
    jobs_.clear();
    trash_.free_on(&queue_);
    store_.backend().trim();
  }
  store_.measure_room(all_.bytes);
  // The free memory is in pieces, or another program is as quick as we are: give up half of the rest each
  // time.
  constexpr int most_failures = 48;
  const std::int64_t others = ledger_.counters.used_bytes - (all_.bytes - new_.bytes);
  if (failures > 1)
    store_.set_usable_bytes(
        std::min(ledger_.limits.usable_bytes, all_.bytes + std::max<std::int64_t>(others, 0) / 2));
  if ((failures > 1 && others <= 0) || failures > most_failures) {
    store_.set_usable_bytes(std::min(ledger_.limits.usable_bytes, all_.bytes / 4 * 3));
  }
  if (all_.bytes > ledger_.limits.usable_bytes) report_shortage();
}

void Acquisition::report_shortage() const {
  throw OutOfMemory(
      fmt::format("{} is out of memory: the work needs {} at once, but only about {} can be had",
                  store_.device().id(), format_bytes(all_.bytes), format_bytes(ledger_.limits.usable_bytes)));
}

}  // namespace imgcache::detail
