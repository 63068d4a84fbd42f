#pragma once

#include <atomic>
#include <boost/container/small_vector.hpp>
#include <memory>
#include <span>

#include "cache/entry.hpp"

namespace imgcache::detail {

/// A request for one entry. A read of Place::stored takes the pixels wherever they are, and copies nothing.
/// A read gives them in the entry's encoding, and a write as floats.
struct EntryRequest {
  std::shared_ptr<Entry> entry;
  Place place = Place::gpu;
  Access access = Access::read;
  /// The host's copy is used in the queue's order, as the device's always are.
  bool queued = false;
  /// Page-locks the host's copy, where that is possible.
  bool pins = false;
  /// Writes in the entry's encoding too.
  bool as_encoded = false;

  bool writes() const { return access != Access::read; }
  bool widens() const { return writes() && !as_encoded && entry->is_narrow(); }
};

enum class AcquireMode {
  normal,
  /// The holder will never wait for the cache, so anyone may wait for it.
  brief,
  /// Gives up rather than wait or spill.
  prefetch,
};

/// What one acquisition asks for: all of it or nothing.
struct Transaction {
  std::span<const EntryRequest> requests;
  /// The queue on which device memory will be used; null: the store's own.
  Queue* queue = nullptr;
  std::int64_t scratch_bytes = 0;
  AcquireMode mode = AcquireMode::normal;
  /// Takes the place of the device memory that the first request would allocate.
  std::unique_ptr<DeviceMemory>* adopted = nullptr;
  /// The guards end on this thread, while the caller still holds the store and the queue. They then own
  /// neither, as counting owners is much of the cost of a small step.
  bool scoped = false;
};

/// A pointer whose copies count no owners.
template <class T>
std::shared_ptr<T> unowned(T& object) {
  return {std::shared_ptr<T>(), &object};
}

/// The number of guards that one thread holds, in any cache. Shared, as a guard may end on another thread.
using GuardCount = std::shared_ptr<std::atomic<int>>;

/// The lock on one entry, or on scratch memory. Ending it notes the fence of the work enqueued meanwhile.
/// An overwrite that ends by an exception leaves the entry's other copies current.
class EntryGuard {
 public:
  EntryGuard() = default;
  EntryGuard(EntryGuard&& other) noexcept = default;
  EntryGuard& operator=(EntryGuard&& other) noexcept;
  ~EntryGuard() { end(); }

  /// On the host or the device, as place() says.
  float* data() const { return data_; }
  std::byte* raw() const { return reinterpret_cast<std::byte*>(data_); }
  Place place() const { return terms_.request.place; }
  Entry& entry() const { return *terms_.request.entry; }
  const Array& array() const { return *entry().copies.texture->array; }
  /// Whether the guard is being ended by an exception.
  bool failing() const;

  void end() noexcept { end_all({this, 1}); }
  /// For guards of one acquisition, of which none has ended or all have. They share one fence.
  static void end_all(std::span<EntryGuard> guards) noexcept;

 private:
  friend class Store;
  friend class Acquisition;

  void order_after_fences() const;
  /// What a failed overwrite cannot have touched.
  Places intact() const { return terms_.used ? terms_.before.without(place()) : terms_.before; }
  bool is_undone() const;
  bool writes_back() const;

  struct Terms {
    EntryRequest request;
    std::unique_ptr<DeviceMemory> scratch;
    std::shared_ptr<Queue> queue;
    GuardCount holder;  ///< null for a brief guard
    Places before;
    int exceptions = 0;
    bool used = false;  ///< the holder got it, and so may have enqueued work
  };

  std::shared_ptr<Store> store_;  ///< null once ended
  Terms terms_;
  float* data_ = nullptr;
};

/// One for each request, in their order, and then the scratch's if there is any.
using EntryGuards = boost::container::small_vector<EntryGuard, 4>;

}  // namespace imgcache::detail
