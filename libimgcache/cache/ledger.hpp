#pragma once

#include <boost/circular_buffer.hpp>
#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <deque>
#include <functional>
#include <imgcache/cache/reports.hpp>
#include <memory>
#include <string>
#include <vector>

#include "cache/entry.hpp"

namespace imgcache::detail {

/// What is on the device: the slots, the bytes and the counters. It copies nothing and never waits.
/// The store's mutex guards it.
class Ledger {
 public:
  Ledger(std::int64_t bytes, std::int64_t slots, std::int64_t trace_length);

  std::int64_t budget() const { return budget_; }
  std::int64_t slot_limit() const { return slot_limit_; }
  bool has_bytes(std::int64_t bytes) const { return counters.used_bytes + bytes <= budget_; }
  bool has_slots(std::int64_t slots) const { return counters.used_slots + slots <= slot_limit_; }

  /// Bytes that belong to no entry: scratch, and copies that are about to be made. Negative gives them back.
  void reserve(std::int64_t bytes);
  /// Gives the entry a slot if it has none.
  void seat(Entry& entry);
  /// Drops the copies that are not current, and brings the entry's charge and slot in line with the rest.
  void settle(Entry& entry, Trash& trash);
  /// Brings the entry's charge in line with the copies that it has.
  void recharge(Entry& entry);

  /// The next entry round the ring that `eligible` accepts, or null.
  Entry* victim(const std::function<bool(const Entry&)>& eligible);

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
  std::vector<TraceEvent> trace() const { return {trace_.begin(), trace_.end()}; }
  std::string dump() const;
  /// For error messages: "3 of 4 slots and 2 MiB of 8 MiB are locked (#1, #2, #7)".
  std::string describe_locks() const;

  Counters counters;

 private:
  void drop(Derived& derived, Trash& trash);

  std::int64_t budget_;
  std::int64_t slot_limit_;
  std::vector<Entry*> slots_;  ///< grows on demand; null where free
  std::vector<std::int64_t> free_slots_;
  std::size_t hand_ = 0;
  boost::intrusive::list<Derived> derived_;
  std::deque<std::unique_ptr<ArrayMemory>> spare_arrays_;
  boost::circular_buffer<TraceEvent> trace_;
};

}  // namespace imgcache::detail
