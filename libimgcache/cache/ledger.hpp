#pragma once

#include <boost/circular_buffer.hpp>
#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <deque>
#include <functional>
#include <imgcache/cache/cache.hpp>
#include <memory>
#include <string>
#include <vector>

#include "cache/entry.hpp"

namespace imgcache::detail {

struct Limits {
  std::int64_t bytes = 0;
  /// Less than `bytes` while other programs have the device's memory.
  std::int64_t usable_bytes = 0;
  std::int64_t slots = 0;
  std::int64_t host_bytes = 0;
};

/// What is on the device and the host: the slots, the bytes and the counters. It copies nothing and never
/// waits. The store's mutex guards it.
class Ledger {
 public:
  using Eligible = std::function<bool(const Entry&)>;

  /// Without a policy, it is the ring until note_sweep().
  Ledger(Limits initial, std::shared_ptr<EvictionPolicy> policy, std::int64_t trace_length);

  bool has_bytes(std::int64_t bytes) const { return counters.used_bytes + bytes <= limits.usable_bytes; }
  bool has_slots(std::int64_t slots) const { return counters.used_slots + slots <= limits.slots; }
  bool has_host_bytes(std::int64_t bytes) const { return counters.host_bytes + bytes <= limits.host_bytes; }

  /// Bytes that belong to no entry: scratch, and copies that are about to be made. Negative gives them back.
  void reserve(std::int64_t bytes, std::int64_t host_bytes = 0);
  /// Gives the entry a slot if it has none.
  void seat(Entry& entry);
  /// Drops the copies that are not current, and brings the entry's charges and slot in line with the rest.
  void settle(Entry& entry, Trash& trash);
  /// Brings the entry's charges in line with the copies that it has.
  void recharge(Entry& entry);

  void note_use(Entry& entry, Place place, Access access);
  /// A pass over a stack of several chunks is under way.
  void note_sweep(std::int64_t stack_bytes);
  void hint(Entry& entry, Hint hint);
  /// Whether the policy provides for a stack that overflows the cache.
  bool resists_scans() const { return room_for_results(INT64_MAX).has_value(); }

  /// The next entry to leave the device, or null. `at_any_cost` reaches those that hints or work ask to keep.
  Entry* victim(const Eligible& eligible, bool at_any_cost = true);
  /// The next to lose its host copy, or null.
  Entry* host_victim(const Eligible& eligible);

  void remember(Entry& entry, const std::string& key, std::unique_ptr<DeviceMemory> memory);
  void forget(Entry& entry, Trash& trash);
  /// Drops the oldest remembered result; false if there is none.
  bool forget_oldest(Trash& trash);

  /// Freeing an array waits for the whole device, so they are kept for reuse while there is room.
  /// One that is taken stays reserved.
  std::unique_ptr<ArrayMemory> take_spare_array(Shape extent);
  bool has_spare_array(Shape extent) const;
  bool drop_spare_array(Trash& trash);

  /// Counts an event, and traces it if that is on.
  void record(TraceEvent::Kind kind, std::uint64_t id, std::int64_t bytes);
  void record_copy(Place from, Place to, std::uint64_t id, std::int64_t bytes);
  std::vector<TraceEvent> trace() const { return {trace_.begin(), trace_.end()}; }
  /// Null where free.
  const std::vector<Entry*>& slots() const { return slots_; }

  Limits limits;
  Counters counters;

 private:
  template <boost::intrusive::list_member_hook<> Entry::*Hook>
  using EntryList = boost::intrusive::list<
      Entry, boost::intrusive::member_hook<Entry, boost::intrusive::list_member_hook<>, Hook>>;

  void drop(Derived& derived, Trash& trash);
  void vacate(Entry& entry, Trash& trash);
  void unlist(Entry& entry);
  std::optional<std::int64_t> room_for_results(std::int64_t stack_bytes) const;
  /// 0: free to go. 1: about to be used. 2: asked to stay.
  int protection(const Entry& entry) const;

  bool chooses_policy_;
  std::shared_ptr<EvictionPolicy> policy_;
  std::vector<Entry*> slots_;  ///< grows on demand
  std::vector<std::int64_t> free_slots_;
  EntryList<&Entry::unwanted_hook> unwanted_;
  EntryList<&Entry::result_hook> results_;  ///< born on the device and not used since, oldest first
  std::int64_t result_bytes_ = 0;
  std::int64_t swept_bytes_ = 0;          ///< of the latest sweep's stack
  EntryList<&Entry::host_hook> on_host_;  ///< the longest unused first
  boost::intrusive::list<Derived> derived_;
  std::deque<std::unique_ptr<ArrayMemory>> spare_arrays_;
  boost::circular_buffer<TraceEvent> trace_;
};

// For people to read.

std::string dump(const Ledger& ledger);
/// "3 of 4 slots and 2 MiB of 8 MiB are locked (#1, #2, #7)".
std::string describe_locks(const Ledger& ledger);
std::string describe_thrashing(const Ledger& ledger, bool for_lack_of_slots);

}  // namespace imgcache::detail
