#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "device/backend.hpp"

namespace imgcache::detail {

/// A hostile device in host memory. It defers work until a wait demands it, fills new and freed memory with
/// NaN, and follows vector clocks: one access that no event orders, and every later call throws DeviceLost.
class Simulator : public Backend {
 public:
  Simulator();

  std::int64_t free_bytes() override;
  void synchronize() override;
  using Backend::make_queue;
  std::shared_ptr<Queue> make_queue(Priority priority) override;
  std::unique_ptr<Array> make_array(Shape extent) override;
  bool lock_pages(void* memory, std::int64_t bytes) override;
  void unlock_pages(void* memory) noexcept override;
  bool is_locked(const void* memory, std::int64_t bytes) override;

  struct Tally {
    std::int64_t calls = 0;  ///< allocations, copies and kernels
    std::int64_t uploads = 0;
    std::int64_t downloads = 0;
    std::int64_t arrays_made = 0;
    std::int64_t live_bytes = 0;
    std::int64_t peak_bytes = 0;
    std::string fault;  ///< the first misuse; empty if there was none
  };
  Tally tally();

  /// Makes the nth call from now fail, once. 0 cancels that.
  void fail_call(std::int64_t n);
  /// As if another program had taken all but this much of the memory.
  void set_capacity(std::int64_t bytes);

 private:
  class SimulatedQueue;
  class SimulatedMarker;
  class SimulatedArray;

  /// For each lane, the latest of its ticks that is known to have passed.
  using Clock = std::map<int, std::uint64_t>;

  struct Lane {
    int id = 0;
    Clock clock;
    std::deque<std::function<void()>> pending;
    std::uint64_t enqueued = 0;

    /// Runs the first `count` of all the operations ever enqueued.
    void run_through(std::uint64_t count);
  };

  struct Allocation {
    std::int64_t bytes = 0;
    Clock writes;
    Clock reads;
  };
  using Allocations = std::map<const char*, Allocation>;

  // All of these need the mutex.
  void check_alive() const;
  /// Counts a call, and says whether it is the one to fail.
  bool next_call_fails();
  void charge(const void* memory, std::int64_t bytes);
  void admit(std::int64_t bytes);
  Allocations::iterator find(const void* memory);
  bool passed(const Clock& accesses, const Clock& now) const;
  /// False for host memory, which is not followed.
  bool use(Lane& lane, const void* memory, std::int64_t bytes, bool writes);
  void retire(const void* memory, const Clock& now);
  void report(const std::string& fault);

  std::mutex mutex_;
  Allocations allocations_;
  Clock host_clock_;
  Tally tally_;
  std::int64_t capacity_;
  std::int64_t failing_call_ = 0;
  std::int64_t unfreed_bytes_ = 0;
  int last_lane_ = 0;
  std::vector<std::weak_ptr<Lane>> lanes_;
  std::map<const char*, std::int64_t> locked_pages_;  ///< lengths, by start
};

}  // namespace imgcache::detail
