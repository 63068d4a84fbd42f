#pragma once

#include <boost/container/small_vector.hpp>
#include <vector>

#include "cache/store.hpp"

namespace imgcache::detail {

/// One call of Store::acquire: waits its turn, makes room, copies, and locks all that was claimed or nothing.
class Acquisition {
 public:
  Acquisition(Store& store, const Demand& demand);
  Leases run();

 private:
  /// What one entry needs before its claims can be granted.
  struct Job {
    Entry* entry = nullptr;
    Places present;  ///< the copies that exist once the job is done
    boost::container::small_vector<Move, 3> moves;
    bool missed = false;
    Copies fresh;

    bool makes(Place place) const { return present.has(place) && !entry->current.has(place); }
    bool idle() const { return present == entry->current; }
  };

  enum class Turn { ready, again, give_up };

  void check_claims() const;
  Leases obtain();

  // Under the mutex.
  Turn wait_for_locks(Store::Lock& lock);
  void plan();
  Turn make_room(Store::Lock& lock);
  bool claims(const Entry& entry) const;
  bool may_wait_for_holders() const;
  [[noreturn]] void refuse() const;
  void reserve();
  void unreserve(std::int64_t bytes);
  void commit(Job& job);
  void abandon();
  void lock_all(Leases& leases);

  // Outside it.
  void execute(Job& job);
  void copy(Job& job, Move move);
  void hand_over(Leases& leases);

  Store& store_;
  Ledger& ledger_;
  const Demand& demand_;
  Queue& queue_;
  boost::container::small_vector<Job, 4> jobs_;
  std::int64_t new_bytes_ = 0;
  std::int64_t new_slots_ = 0;
  std::unique_ptr<DeviceMemory> scratch_;
  Trash trash_;
  std::vector<Spill> spills_;
};

}  // namespace imgcache::detail
