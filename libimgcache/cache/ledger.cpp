#include "cache/ledger.hpp"

#include <algorithm>
#include <utility>

#include "cache/cost_model.hpp"

namespace imgcache::detail {

Ledger::Ledger(Limits initial, std::shared_ptr<EvictionPolicy> policy, std::int64_t trace_length)
    : limits(initial),
      chooses_policy_(!policy),
      policy_(policy ? std::move(policy) : make_policy("ring")),
      trace_(trace_length) {}

void Ledger::reserve(std::int64_t bytes, std::int64_t host_bytes) {
  counters.used_bytes += bytes;
  counters.peak_bytes = std::max(counters.peak_bytes, counters.used_bytes);
  counters.host_bytes += host_bytes;
  counters.peak_host_bytes = std::max(counters.peak_host_bytes, counters.host_bytes);
}

void Ledger::seat(Entry& entry) {
  if (entry.slot >= 0) return;
  if (free_slots_.empty()) {
    slots_.push_back(nullptr);
    free_slots_.push_back(std::ssize(slots_) - 1);
  }
  entry.slot = free_slots_.back();
  free_slots_.pop_back();
  slots_[entry.slot] = &entry;
  ++counters.used_slots;
  policy_->admitted(entry.slot, entry.id);
}

void Ledger::unlist(Entry& entry) {
  if (entry.unwanted_hook.is_linked()) unwanted_.erase(unwanted_.iterator_to(entry));
  if (!entry.result_hook.is_linked()) return;
  results_.erase(results_.iterator_to(entry));
  result_bytes_ -= entry.bytes();
}

void Ledger::vacate(Entry& entry, Trash& trash) {
  forget(entry, trash);
  policy_->removed(entry.slot);
  unlist(entry);
  slots_[entry.slot] = nullptr;
  free_slots_.push_back(entry.slot);
  entry.slot = -1;
  entry.prefetched_at.reset();
  --counters.used_slots;
}

void Ledger::recharge(Entry& entry) {
  const Copies& copies = entry.copies;
  const std::int64_t charge =
      (int{copies.gpu && entry.home != Place::gpu} + int{copies.texture != nullptr}) * entry.bytes();
  const bool on_host = copies.host && entry.home != Place::cpu;
  const bool was_on_host = entry.host_hook.is_linked();
  const std::int64_t host_charge = on_host ? entry.bytes() : 0;
  reserve(charge - entry.charged, host_charge - entry.host_charged);
  entry.charged = charge;
  entry.host_charged = host_charge;
  if (on_host && !was_on_host) on_host_.push_back(entry);
  if (was_on_host && !on_host) on_host_.erase(on_host_.iterator_to(entry));
}

void Ledger::settle(Entry& entry, Trash& trash) {
  Copies& copies = entry.copies;
  if (copies.host && !entry.current.has(Place::cpu)) trash.other.emplace_back(std::move(copies.host));
  if (copies.gpu && !entry.current.has(Place::gpu)) {
    if (copies.gpu->adopted()) {
      trash.owners.emplace_back(std::move(copies.gpu));
    } else {
      trash.device.push_back(std::move(copies.gpu));
    }
  }
  if (entry.source && !entry.current.has(Place::stored)) trash.owners.emplace_back(std::move(entry.source));
  const bool spares_array = copies.texture && !entry.current.has(Place::texture);
  if (spares_array) spare_arrays_.push_back(std::move(copies.texture));
  recharge(entry);
  if (spares_array) reserve(entry.bytes());
  constexpr std::size_t most_spare_arrays = 32;
  if (spare_arrays_.size() > most_spare_arrays) drop_spare_array(trash);
  if (entry.slot >= 0 && !entry.needs_slot(entry.current)) vacate(entry, trash);
}

void Ledger::note_use(Entry& entry, Place place, Access access) {
  if (!on_device(place)) {
    if (entry.host_hook.is_linked()) on_host_.splice(on_host_.end(), on_host_, on_host_.iterator_to(entry));
  } else if (entry.slot >= 0) {
    policy_->used(entry.slot);
    unlist(entry);
    if (access != Access::overwrite || !entry.zeros()) return;
    results_.push_back(entry);
    result_bytes_ += entry.bytes();
  }
}

void Ledger::note_sweep(std::int64_t stack_bytes) {
  if (std::exchange(chooses_policy_, false)) {
    policy_ = make_policy("scan");
    for (const Entry* entry : slots_) {
      if (entry != nullptr) policy_->admitted(entry->slot, entry->id);
    }
  }
  swept_bytes_ = stack_bytes;
}

std::optional<std::int64_t> Ledger::room_for_results(std::int64_t stack_bytes) const {
  return policy_->room_for_results(stack_bytes, limits.usable_bytes);
}

void Ledger::hint(Entry& entry, Hint hint) {
  if (entry.unwanted_hook.is_linked()) unwanted_.erase(unwanted_.iterator_to(entry));
  if (hint != Hint::prefetch) entry.kept_resident = hint == Hint::keep_resident;
  if (hint != Hint::will_not_need) return;
  entry.prefetch_wanted = false;
  if (entry.slot >= 0) unwanted_.push_back(entry);
  if (entry.host_hook.is_linked()) on_host_.splice(on_host_.begin(), on_host_, on_host_.iterator_to(entry));
}

int Ledger::protection(const Entry& entry) const {
  if (entry.kept_resident) return 2;
  // A prefetch that nobody has used while the whole cache turned over was a wrong guess.
  const bool prefetched =
      entry.prefetched_at && counters.evictions - *entry.prefetched_at <= counters.used_slots;
  const bool awaited_result = entry.result_hook.is_linked() && room_for_results(swept_bytes_);
  return prefetched || awaited_result || entry.sweeps > 0 ? 1 : 0;
}

Entry* Ledger::victim(const Eligible& eligible, bool at_any_cost) {
  if (const auto found = std::find_if(unwanted_.begin(), unwanted_.end(), eligible); found != unwanted_.end())
    return &*found;
  const std::optional<std::int64_t> room = room_for_results(swept_bytes_);
  // A prefetch cannot spill results, and must not take the input's room for them.
  if (room && !at_any_cost && result_bytes_ - *room > *room) return nullptr;
  if (room && at_any_cost && result_bytes_ > *room) {
    const auto may_go = [&](const Entry& entry) { return eligible(entry) && !entry.kept_resident; };
    if (const auto found = std::find_if(results_.begin(), results_.end(), may_go); found != results_.end())
      return &*found;
  }
  for (int allowed = 0; allowed <= (at_any_cost ? 2 : 0); ++allowed) {
    const auto accepts = [&](const Entry* entry) {
      return entry != nullptr && eligible(*entry) && protection(*entry) <= allowed;
    };
    const EvictionPolicy::Evictable evictable = [&](std::int64_t slot) {
      return slot >= 0 && slot < std::ssize(slots_) && accepts(slots_[slot]);
    };
    if (const auto slot = policy_->victim(evictable); slot && evictable(*slot)) return slots_[*slot];
    if (const auto found = std::find_if(slots_.begin(), slots_.end(), accepts); found != slots_.end())
      return *found;
  }
  return nullptr;
}

Entry* Ledger::host_victim(const Eligible& eligible) {
  const auto found = std::find_if(on_host_.begin(), on_host_.end(), eligible);
  return found == on_host_.end() ? nullptr : &*found;
}

void Ledger::remember(Entry& entry, const std::string& key, std::unique_ptr<DeviceMemory> memory) {
  Derived& derived = entry.derived[key];
  derived.owner = &entry;
  derived.key = key;
  derived.memory = std::move(memory);
  derived_.push_back(derived);
  reserve(derived.memory->bytes());
}

void Ledger::drop(Derived& derived, Trash& trash) {
  reserve(-derived.memory->bytes());
  trash.device.push_back(std::move(derived.memory));
  derived_.erase(derived_.iterator_to(derived));
  auto& owned = derived.owner->derived;
  owned.erase(owned.find(derived.key));
}

void Ledger::forget(Entry& entry, Trash& trash) {
  while (!entry.derived.empty()) drop(entry.derived.begin()->second, trash);
}

bool Ledger::forget_oldest(Trash& trash) {
  if (derived_.empty()) return false;
  drop(derived_.front(), trash);
  return true;
}

std::unique_ptr<ArrayMemory> Ledger::take_spare_array(Shape extent) {
  const auto found = std::find_if(spare_arrays_.begin(), spare_arrays_.end(),
                                  [&](const auto& spare) { return spare->array->extent() == extent; });
  if (found == spare_arrays_.end()) return nullptr;
  auto spare = std::move(*found);
  spare_arrays_.erase(found);
  return spare;
}

bool Ledger::has_spare_array(Shape extent) const {
  return std::any_of(spare_arrays_.begin(), spare_arrays_.end(),
                     [&](const auto& spare) { return spare->array->extent() == extent; });
}

bool Ledger::drop_spare_array(Trash& trash) {
  if (spare_arrays_.empty()) return false;
  reserve(-spare_arrays_.front()->bytes());
  trash.other.emplace_back(std::move(spare_arrays_.front()));
  spare_arrays_.pop_front();
  return true;
}

void Ledger::record(TraceEvent::Kind kind, std::uint64_t id, std::int64_t bytes) {
  using enum TraceEvent::Kind;
  if (kind == hit) ++counters.hits;
  if (kind == miss) ++counters.misses;
  if (kind == upload) counters.bytes_uploaded += bytes;
  if (kind == download) counters.bytes_downloaded += bytes;
  if (kind == evict) ++counters.evictions;
  if (kind == spill) ++counters.spills;
  if (kind == write_to_disk) counters.bytes_written_to_disk += bytes;
  trace_.push_back({kind, id, bytes});
}

void Ledger::record_copy(Place from, Place to, std::uint64_t id, std::int64_t bytes) {
  const Link link = link_between(from, to);
  if (link == Link::upload) record(TraceEvent::Kind::upload, id, bytes);
  if (link == Link::download) record(TraceEvent::Kind::download, id, bytes);
  if (link == Link::device) record(TraceEvent::Kind::device_copy, id, bytes);
}

}  // namespace imgcache::detail
