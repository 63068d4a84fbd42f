#pragma once

#include <boost/container/small_vector.hpp>

#include "cache/decoding.hpp"
#include "cache/store.hpp"

namespace imgcache::detail {

/// One call of Store::acquire: waits its turn, makes room, copies, and locks all that was requested or
/// nothing.
class Acquisition {
 public:
  Acquisition(Store& store, const Transaction& transaction, Store::Deferred& later);
  /// Leaves `guards` empty if a prefetch gives up.
  void obtain(EntryGuards& guards);

 private:
  /// What one entry needs before its requests can be met.
  struct Job {  // NOLINT(bugprone-exception-escape): moving a small_vector allocates nothing
    explicit Job(Entry& its_entry) : entry(&its_entry), present(its_entry.current) {}

    Entry* entry;
    Places present;  ///< the copies that exist once the job is done
    boost::container::small_vector<Move, 3> moves;
    bool missed = false;
    bool pins = false;
    Copies fresh;
    /// Where the copy is that floats then replace, along with all others.
    std::optional<Place> widens;
    Copies widened;
    std::shared_ptr<const Decoding> decoding;  ///< of its move from the file to the device

    bool makes(Place place) const { return present.has(place) && !entry->current.has(place); }
    bool idle() const { return present == entry->current && !pins && !widens; }
  };

  struct Room {
    std::int64_t bytes = 0;
    std::int64_t slots = 0;
    std::int64_t host_bytes = 0;
  };

  /// An entry that was computed for this acquisition. Until that ends it has no source, and so is spilled
  /// rather than dropped: otherwise computing one entry could undo the computing of another, for ever.
  struct Computed {
    Entry* entry = nullptr;
    std::shared_ptr<const Source> source;
    std::int64_t source_first = 0;
    std::uint64_t version = 0;
  };

  enum class Turn { ready, again, give_up };

  // In acquisition.cpp, under the mutex: deciding, and locking.
  void plan_decodings();
  /// False if a prefetch gives up.
  bool prepare(Store::Lock& lock);
  /// Computes the first of the entries that need it.
  Turn compute_missing(Store::Lock& lock);
  void take_over(Entry& entry, Entry& result);
  void restore_sources();
  void check_requests() const;
  /// It may return without one.
  void wait_for_change(Store::Lock& lock);
  Turn wait_for_locks(Store::Lock& lock);
  void plan();
  void lock_all(EntryGuards& guards);
  void note_use(const EntryRequest& request);
  bool may_wait_for_holders() const;
  bool prefetching() const { return transaction_.mode == AcquireMode::prefetch; }

  // In acquisition_room.cpp, under the mutex.
  Turn make_room(Store::Lock& lock);
  void check_fit();
  bool may_go(const Entry& entry) const;
  Turn wait_for_room(Store::Lock& lock, bool on_host);
  /// After the device refused memory that the budget allows.
  void shrink_budget(Store::Lock& lock, int failures);
  [[noreturn]] void report_shortage() const;

  // In acquisition_copies.cpp, which leaves the mutex while it copies.
  void make_copies(Store::Lock& lock);
  void reserve();
  void unreserve(std::int64_t kept_bytes);
  void execute(Job& job);
  void copy(Job& job, Move move);
  void widen(Job& job, Place place);
  void commit(Job& job);
  void commit_widening(Job& job, Place place);

  Store& store_;
  Ledger& ledger_;
  const Transaction& transaction_;
  Store::Deferred& later_;
  Trash& trash_;
  Queue& queue_;
  boost::container::small_vector<Job, 4> jobs_;
  std::vector<Computed> computed_;
  Room new_;  ///< what must be found
  Room all_;  ///< with what the requested entries have already
  std::unique_ptr<DeviceMemory> scratch_;
  bool deferred_ = false;  ///< to a waiting writer
};

}  // namespace imgcache::detail
