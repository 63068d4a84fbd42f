#include <fmt/core.h>

#include <imgcache/core/bytes.hpp>

#include "cache/ledger.hpp"

namespace imgcache::detail {

std::string dump(const Ledger& ledger) {
  const Counters& counters = ledger.counters;
  std::string text = fmt::format("{} of {} slots, {} of {}\n", counters.used_slots, ledger.limits.slots,
                                 format_bytes(counters.used_bytes), format_bytes(ledger.limits.bytes));
  constexpr std::string_view row = "{:>5}  {:<8} {:>6}  {:<12} {:<8} {:>10}  {:<22} {}\n";
  text += fmt::format(row, "slot", "id", "images", "shape", "type", "bytes", "current", "locks");
  for (const Entry* entry : ledger.slots()) {
    if (entry == nullptr) continue;
    const auto flag = [&](Place place, const char* name) { return entry->current.has(place) ? name : ""; };
    const std::string current =
        fmt::format("{}{}{}{}", flag(Place::cpu, "cpu "), flag(Place::gpu, "gpu_rw "),
                    flag(Place::texture, "gpu_ro "), entry->current.dirty() ? "(dirty)" : "");
    std::string locks = entry->writer        ? "1 write"
                        : entry->readers > 0 ? fmt::format("{} read", entry->readers)
                                             : "0";
    if (entry->pending_copies > 0) locks += ", being copied";
    if (entry->kept_resident) locks += ", kept resident";
    text +=
        fmt::format(row, entry->slot, fmt::format("#{}", entry->id), entry->count, to_string(entry->shape),
                    to_string(entry->encoding.load().type), format_bytes(entry->charged), current, locks);
  }
  return text;
}

std::string describe_locks(const Ledger& ledger) {
  constexpr std::int64_t most_named = 8;
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  std::string names;
  for (const Entry* entry : ledger.slots()) {
    if (entry == nullptr || !entry->locked()) continue;
    bytes += entry->charged;
    if (++count <= most_named) names += fmt::format("{}#{}", names.empty() ? " (" : ", ", entry->id);
  }
  if (count > 0) names += count > most_named ? ", ...)" : ")";
  return fmt::format("{} of {} slots and {} of {} are locked{}", count, ledger.limits.slots,
                     format_bytes(bytes), format_bytes(ledger.limits.bytes), names);
}

std::string describe_thrashing(const Ledger& ledger, bool for_lack_of_slots) {
  const std::string remedy =
      for_lack_of_slots
          ? fmt::format("more than {} slots (--slots, CacheOptions::slots)", ledger.limits.slots)
      : ledger.limits.usable_bytes < ledger.limits.bytes
          ? fmt::format("more than the {} of device memory that other programs leave",
                        format_bytes(ledger.limits.usable_bytes))
          : fmt::format("a budget above {} (--gpu-memory, CacheOptions::gpu_memory)",
                        format_bytes(ledger.limits.bytes));
  return fmt::format("the cache is thrashing: it keeps uploading what it has evicted. It needs {}{}", remedy,
                     ledger.resists_scans() ? "" : "; for repeated sweeps, --policy scan helps too");
}

}  // namespace imgcache::detail
