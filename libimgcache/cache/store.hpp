#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <imgcache/cache/cache.hpp>
#include <memory>
#include <mutex>
#include <vector>

#include "cache/cost_model.hpp"
#include "cache/entry_guard.hpp"
#include "cache/ledger.hpp"
#include "cache/prefetcher.hpp"
#include "cache/spill_file.hpp"
#include "cache/thrash_watch.hpp"
#include "cache/transfers.hpp"
#include "core/forks.hpp"

namespace imgcache::detail {

/// A user's copy that is still running. It keeps its entries alive and in place, and is timed when it ends.
struct PendingCopy {
  std::shared_ptr<Marker> start;
  std::shared_ptr<Marker> end;
  Move move;
  std::int64_t bytes = 0;
  std::vector<std::shared_ptr<Entry>> entries;
};

/// The cache proper, which lives until the Cache and all of its entries are gone.
/// One mutex guards it: work is planned under it, copied outside it, and committed under it.
class Store : public std::enable_shared_from_this<Store> {
 public:
  explicit Store(CacheOptions options);

  const Device& device() const { return device_; }
  Backend& backend() const { return queue_->backend(); }
  /// For work that has no context.
  Queue& queue() const { return *queue_; }
  const std::shared_ptr<Workers>& workers() const { return workers_; }
  std::int64_t bytes_read() const { return transfers_.bytes_read(); }
  CostModel& costs() { return costs_; }
  /// What work may plan with: the limits, less what other programs have taken.
  std::int64_t budget() const { return budget_; }
  std::int64_t host_budget() const { return host_budget_; }
  std::uint64_t new_id() { return ++last_id_; }
  /// Whether this is a forked child, which may neither use the cache nor end any part of it.
  bool inherited() const { return process_.inherited(); }
  void require_own() const { process_.require_own("a cache, an image or a stack"); }

  /// Empty if a prefetch gave up.
  EntryGuards acquire(const Transaction& transaction);
  EntryGuard acquire(EntryRequest request, Queue* queue = nullptr, AcquireMode mode = AcquireMode::normal);

  /// Hands `count` of a locked entry's images to `sink` in host memory and in its encoding, piece by piece,
  /// leaving the entry as it is. The guard is a read of Place::stored.
  void read_out(const EntryGuard& guard, std::int64_t first, std::int64_t count, const Transfers::Sink& sink);
  void read_out(const EntryGuard& guard, std::int64_t first, std::int64_t count, std::byte* to);
  /// The same from a read of the device's copy, and not counted: for results that are no pixels.
  void download(const EntryGuard& guard, std::int64_t first, std::int64_t count,
                const Transfers::Sink& sink) {
    transfers_.download(*guard.entry().copies.gpu, first, count, guard.entry().image_bytes(), sink);
  }
  /// Gives an entry that is being overwritten the images of a source, which has its encoding.
  void fill(const EntryGuard& guard, const Source& source);

  /// `id` is the target's, for the trace.
  void begin_copy(PendingCopy pending, std::uint64_t id);
  /// Ends the pending copies whose copies are done, or waits for them all.
  void end_copies(bool wait = false);

  void hint(const std::shared_ptr<Entry>& entry, Hint hint);
  /// Tells that a sweep over a stack of this size will need this entry next.
  void expect(const std::shared_ptr<Entry>& entry, std::int64_t stack_bytes);

  using Warnings = std::function<std::vector<std::string>()>;
  /// Keeps warnings, from any thread, for the next tell_warnings(), which is when they are worded.
  void defer(Warnings warnings);
  /// Gives them to the log. Only for a user's thread, as at the end of each of its acquisitions.
  void tell_warnings();

  // In store_eviction.cpp.

  void evict(Entry& entry);
  /// Applies `change` to the limits, and evicts what then does not fit and is not locked.
  void set_limits(const std::function<void(Limits&)>& change);
  void flush();
  /// Leaves the device some free memory, after a library found none.
  void make_way();

  // In store_derived.cpp.

  /// Copies a remembered result to `to`, if there is one. The guard is a read of its source on the device.
  bool recall(const EntryGuard& source, const std::string& key, float* to);
  /// Keeps a copy of a result, if that evicts no entry.
  void remember(const EntryGuard& source, const std::string& key, const float* from, std::int64_t bytes);
  void forget_derived();

  /// Calls `look()` under the mutex, for a consistent view of entries.
  template <class Look>
  auto observe(Look look) {
    require_own();
    const std::lock_guard lock(mutex_);
    return look();
  }
  /// Use under observe().
  const Ledger& ledger() const { return ledger_; }

  /// Called by an entry's destructor.
  void retire(Entry& entry) noexcept;
  /// Called by the Cache's destructor: ends prefetching, pending copies and callbacks.
  void close();

 private:
  friend class Acquisition;
  friend class EntryGuard;
  using Lock = std::unique_lock<std::mutex>;

  struct Callbacks {
    std::function<void(const Spill&)> on_spill;
    std::function<void(const std::string&)> log;
  };

  /// What a call has to free and to tell once it has left the mutex.
  struct Deferred {
    Trash trash;
    std::vector<Spill> spills;
    std::string warning;
  };

  void release(std::span<EntryGuard> guards) noexcept;
  /// Its part under the mutex.
  void unlock(const EntryGuard& guard, const Fence& fence, Trash& trash) noexcept;
  /// Copies what was written elsewhere back to a user's memory.
  void write_back(const EntryGuard& guard) noexcept;
  /// Runs `work(later)`, and then the callbacks, also if it fails.
  template <class Work>
  void announcing(Work work);
  void announce(Deferred& later);
  void begin_transit(Entry& entry);
  void end_transit(Entry& entry);

  // Under the mutex, which those that take the lock may leave meanwhile.

  /// Takes an idle entry off the device.
  void displace(Lock& lock, Entry& entry, Deferred& later);
  /// Takes an idle entry's copy off the host.
  void demote(Lock& lock, Entry& entry, Trash& trash);
  /// Copies an entry that is in transit from the host or the device to the disk.
  void write_to_disk(Lock& lock, Entry& entry);
  void evict_while(Lock& lock, Deferred& later, const std::function<bool()>& too_full);
  /// Asks the device what is left for us, and leaves a margin if `needed` bytes still fit then.
  void measure_room(std::int64_t needed = 0);
  void set_usable_bytes(std::int64_t bytes);

  OwningProcess process_;
  Device device_;
  std::shared_ptr<Queue> queue_;
  std::shared_ptr<Workers> workers_;
  CostModel costs_;
  Transfers transfers_;
  std::shared_ptr<SpillFile> spill_file_;
  std::atomic<std::uint64_t> last_id_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  Ledger ledger_;
  std::atomic<std::int64_t> budget_;
  std::atomic<std::int64_t> host_budget_;
  std::int64_t measured_at_eviction_ = 0;
  std::int64_t passing_ = 0;  ///< transits and brief guards, which end by themselves
  std::int64_t held_ = 0;     ///< the other guards
  std::deque<PendingCopy> pending_copies_;
  ThrashWatch thrash_watch_;
  bool lacked_slots_ = false;  ///< rather than bytes, at the last eviction
  std::string untold_warning_;
  std::vector<Warnings> deferred_;
  std::atomic<bool> has_deferred_ = false;
  std::shared_ptr<const Callbacks> callbacks_;  ///< null once closed

  Prefetcher prefetcher_;
};

template <class Work>
void Store::announcing(Work work) {
  require_own();
  Deferred later;
  try {
    work(later);
  } catch (...) {
    try {
      announce(later);
    } catch (...) {  // NOLINT(bugprone-empty-catch): the first error is the one to report
    }
    throw;
  }
  announce(later);
}

/// Leaves a mutex for its own lifetime.
class Unlocked {
 public:
  explicit Unlocked(std::unique_lock<std::mutex>& lock) : lock_(lock) { lock_.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { lock_.lock(); }

 private:
  std::unique_lock<std::mutex>& lock_;
};

}  // namespace imgcache::detail
