#include "cache/ledger.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <imgcache/core/bytes.hpp>

namespace imgcache::detail {

Ledger::Ledger(std::int64_t bytes, std::int64_t slots, std::int64_t trace_length)
    : budget_(bytes), slot_limit_(slots), trace_(trace_length) {}

void Ledger::reserve(std::int64_t bytes) {
  counters.used_bytes += bytes;
  counters.peak_bytes = std::max(counters.peak_bytes, counters.used_bytes);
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
}

void Ledger::recharge(Entry& entry) {
  const std::int64_t charge = (entry.copies.gpu ? entry.bytes : 0) + (entry.copies.texture ? entry.bytes : 0);
  reserve(charge - entry.charged);
  entry.charged = charge;
}

void Ledger::settle(Entry& entry, Trash& trash) {
  Copies& copies = entry.copies;
  if (copies.host && !entry.current.has(Place::cpu)) trash.other.emplace_back(std::move(copies.host));
  if (copies.gpu && !entry.current.has(Place::gpu)) trash.device.push_back(std::move(copies.gpu));
  if (entry.source && !entry.current.has(Place::stored)) trash.other.emplace_back(std::move(entry.source));
  const bool spares_array = copies.texture && !entry.current.has(Place::texture);
  if (spares_array) spare_arrays_.push_back(std::move(copies.texture));
  recharge(entry);
  if (spares_array) reserve(entry.bytes);
  constexpr std::size_t most_spare_arrays = 32;
  if (spare_arrays_.size() > most_spare_arrays) drop_spare_array(trash);

  if (entry.slot >= 0 && !entry.current.on_device()) {
    forget(entry, trash);
    slots_[entry.slot] = nullptr;
    free_slots_.push_back(entry.slot);
    entry.slot = -1;
    entry.prefetched = false;
    --counters.used_slots;
  }
}

Entry* Ledger::victim(const std::function<bool(const Entry&)>& eligible) {
  for (std::size_t tried = 0; tried < slots_.size(); ++tried) {
    hand_ %= slots_.size();
    Entry* entry = slots_[hand_++];
    if (entry != nullptr && eligible(*entry)) return entry;
  }
  return nullptr;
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
  trace_.push_back({kind, id, bytes});
}

std::string Ledger::dump() const {
  std::string text = fmt::format("{} of {} slots, {} of {}\n", counters.used_slots, slot_limit_,
                                 format_bytes(counters.used_bytes), format_bytes(budget_));
  constexpr std::string_view row = "{:>5}  {:<8} {:>6}  {:<12} {:>10}  {:<22} {}\n";
  text += fmt::format(row, "slot", "id", "images", "shape", "bytes", "current", "locks");
  for (const Entry* entry : slots_) {
    if (entry == nullptr) continue;
    const auto flag = [&](Place place, const char* name) { return entry->current.has(place) ? name : ""; };
    const std::string current =
        fmt::format("{}{}{}{}", flag(Place::cpu, "cpu "), flag(Place::gpu, "gpu_rw "),
                    flag(Place::texture, "gpu_ro "), entry->current.dirty() ? "(dirty)" : "");
    const std::string locks = entry->writer        ? "1 write"
                              : entry->readers > 0 ? fmt::format("{} read", entry->readers)
                                                   : "0";
    text += fmt::format(row, entry->slot, fmt::format("#{}", entry->id), entry->count,
                        to_string(entry->shape), format_bytes(entry->charged), current, locks);
  }
  return text;
}

std::string Ledger::describe_locks() const {
  constexpr std::int64_t most_named = 8;
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  std::string names;
  for (const Entry* entry : slots_) {
    if (entry == nullptr || !entry->locked()) continue;
    bytes += entry->charged;
    if (++count <= most_named) names += fmt::format("{}#{}", names.empty() ? " (" : ", ", entry->id);
  }
  if (count > 0) names += count > most_named ? ", ...)" : ")";
  return fmt::format("{} of {} slots and {} of {} are locked{}", count, slot_limit_, format_bytes(bytes),
                     format_bytes(budget_), names);
}

}  // namespace imgcache::detail
