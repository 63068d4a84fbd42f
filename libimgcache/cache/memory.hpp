#pragma once

#include <atomic>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <functional>
#include <memory>

#include "device/queue.hpp"

// Owners of memory that work in flight may still use. Each knows its fences, and is freed after them.

namespace imgcache::detail {

/// The last write to some memory, and the reads since then: one for each stream.
class Fences {
 public:
  void note(const Fence& fence, bool writes);
  /// Orders a read or a write, on a queue or on the host, after the accesses that it conflicts with.
  void order(Queue& queue, bool writes) const;
  void synchronize(bool writes) const;
  /// synchronize(true) for destructors: after a failure there is no work left to wait for.
  void drain() const noexcept;
  bool reached() const;
  const Fence& writer() const { return writer_; }
  const Fence& latest() const { return readers_.empty() ? writer_ : readers_.back(); }

 private:
  Fence writer_;
  boost::container::small_vector<Fence, 2> readers_;
};

class HostMemory {
 public:
  explicit HostMemory(std::int64_t bytes);
  /// A user's memory, which is neither pinned nor freed here.
  HostMemory(float* data, std::int64_t bytes, Backend& backend);
  HostMemory(const HostMemory&) = delete;
  HostMemory& operator=(const HostMemory&) = delete;
  ~HostMemory();

  float* data() const { return data_; }
  std::byte* raw() const { return reinterpret_cast<std::byte*>(data_); }
  std::int64_t bytes() const { return bytes_; }
  bool pinned() const { return borrowed_ ? backend_->is_locked(data_, bytes_) : pinned_.load(); }
  bool could_pin() const;
  /// Page-locks the memory if that is possible. Others may be reading it.
  void pin(Backend& backend);

  Fences fences;

 private:
  float* data_;
  std::int64_t bytes_;
  bool borrowed_ = false;
  std::atomic<bool> pinned_ = false;
  std::shared_ptr<Backend> backend_;
};

class DeviceMemory {
 public:
  /// Allocates on `queue`. `fallback` frees it if no better queue is known by then.
  DeviceMemory(Queue& queue, std::int64_t bytes, std::shared_ptr<Queue> fallback);
  /// Adopts memory.
  DeviceMemory(float* data, std::int64_t bytes, std::function<void(float*)> deleter);
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory() { free_on(nullptr); }

  float* data() const { return data_; }
  std::byte* raw() const { return reinterpret_cast<std::byte*>(data_); }
  std::int64_t bytes() const { return bytes_; }
  bool adopted() const { return !fallback_; }
  /// Frees now. The queue that is about to allocate can reuse the memory at once; null: the last user's.
  void free_on(Queue* queue) noexcept;

  Fences fences;

 private:
  float* data_;
  std::int64_t bytes_;
  std::shared_ptr<Queue> fallback_;
  std::function<void(float*)> deleter_;
};

struct ArrayMemory {
  explicit ArrayMemory(std::unique_ptr<Array> made) : array(std::move(made)) {}
  ArrayMemory(const ArrayMemory&) = delete;
  ArrayMemory& operator=(const ArrayMemory&) = delete;
  ~ArrayMemory() { fences.drain(); }

  std::int64_t bytes() const;
  /// What Queue::declare_use() knows it by.
  const void* address() const;

  std::unique_ptr<Array> array;
  Fences fences;
};

/// Memory that left the ledger under the cache's mutex. Freeing may wait or call a user's deleter, so it is
/// done afterwards: declare a Trash before the lock.
struct Trash {
  boost::container::small_vector<std::unique_ptr<DeviceMemory>, 2> device;
  boost::container::small_vector<std::shared_ptr<const void>, 2> other;
  /// What may hold the last handle of an entry: a source, a user's deleter, or that handle itself.
  boost::container::small_vector<std::shared_ptr<const void>, 2> owners;

  bool empty() const { return device.empty() && other.empty() && owners.empty(); }
  /// Ends no entry. That waits for the entry's transit, which for an eviction may be the caller's own.
  void free_all_but_owners(Queue* queue) {
    for (const auto& memory : device) memory->free_on(queue);
    device.clear();
    other.clear();
  }
  void free_on(Queue* queue) {
    free_all_but_owners(queue);
    owners.clear();
  }
};

}  // namespace imgcache::detail
