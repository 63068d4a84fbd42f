#pragma once

#include <atomic>
#include <condition_variable>
#include <imgcache/cache/cache.hpp>
#include <memory>
#include <mutex>
#include <vector>

#include "cache/lease.hpp"
#include "cache/ledger.hpp"
#include "cache/prefetcher.hpp"
#include "cache/transfers.hpp"

namespace imgcache::detail {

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
  std::int64_t budget() const { return budget_; }
  std::uint64_t new_id() { return ++last_id_; }

  /// Empty if a prefetch gave up.
  Leases acquire(const Demand& demand);
  Lease acquire(Claim claim, Queue* queue = nullptr, Manner manner = Manner::normal);

  /// Hands `count` of a leased entry's images to `sink` in host memory, piece by piece, leaving the entry as
  /// it is. The lease is a read of Place::stored.
  void read_out(const Lease& lease, std::int64_t first, std::int64_t count, const Transfers::Sink& sink);

  void evict(Entry& entry);
  void prefetch(const std::shared_ptr<Entry>& entry);

  /// Copies a remembered result to `to`, if there is one. The lease is a read of its source on the device.
  bool recall(const Lease& source, const std::string& key, float* to);
  /// Keeps a copy of a result, if that evicts no entry.
  void remember(const Lease& source, const std::string& key, const float* from, std::int64_t bytes);
  void forget_derived();

  /// Calls `look()` under the mutex, for a consistent view of entries.
  template <class Look>
  auto observe(Look look) {
    const std::lock_guard lock(mutex_);
    return look();
  }
  /// Use under observe().
  const Ledger& ledger() const { return ledger_; }

  /// Called by an entry's destructor.
  void retire(Entry& entry) noexcept;
  /// Called by the Cache's destructor: ends prefetching and callbacks.
  void close();

 private:
  friend class Acquisition;
  friend class Lease;
  using Lock = std::unique_lock<std::mutex>;

  void release(Lease& lease) noexcept;
  /// Takes an idle entry off the device. Unlocks meanwhile, and adds to `spills`, if it must download.
  void displace(Lock& lock, Entry& entry, Trash& trash, std::vector<Spill>& spills);
  void announce(const std::vector<Spill>& spills);
  void begin_transit(Entry& entry);
  void end_transit(Entry& entry);

  Device device_;
  std::shared_ptr<Queue> queue_;
  std::shared_ptr<Workers> workers_;
  Transfers transfers_;
  std::atomic<std::uint64_t> last_id_ = 0;
  std::atomic<std::int64_t> budget_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Ledger ledger_;
  std::int64_t passing_ = 0;  ///< transits and brief leases, which end by themselves
  std::int64_t held_ = 0;     ///< the other leases
  std::shared_ptr<const std::function<void(const Spill&)>> on_spill_;

  Prefetcher prefetcher_;
};

}  // namespace imgcache::detail
