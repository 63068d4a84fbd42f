#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <imgcache/device/stream.hpp>
#include <memory>
#include <mutex>
#include <optional>

#include "device/backend.hpp"

namespace imgcache::detail {

/// For device calls that cannot report a failure. One that fails twice means a lost device, which its next
/// user will be told.
template <class Call>
void retry_in_destructor(Call call) noexcept {
  for (int attempt = 0; attempt < 2; ++attempt) {
    try {
      return call();
    } catch (const std::exception&) {
      continue;
    }
  }
}

/// An event: a point in a queue's work.
class Marker {
 public:
  virtual ~Marker() = default;
  virtual void synchronize() = 0;
  /// Also true once the device is lost, as its work will never run.
  virtual bool reached() noexcept = 0;
  /// For two timed markers of one device that are reached; nothing if the device cannot tell.
  virtual std::optional<double> seconds_since(const Marker& earlier) const noexcept = 0;
  virtual CUevent_st* native() const { return nullptr; }

  void drain() noexcept {
    retry_in_destructor([&] { synchronize(); });
  }

 private:
  friend class Queue;
  std::atomic<std::uint64_t> awaited_by_ = 0;  ///< the last queue that waited, and need not again
};

/// One end of a copy of a box of floats: linear memory, on the host or the device, or an array.
struct BoxEnd {
  float* memory = nullptr;
  const Array* array = nullptr;
  Shape extent;
  Offset corner;

  /// In floats from the first, for a row of the box.
  std::int64_t row_start(std::int64_t y, std::int64_t z) const {
    return ((corner.z + z) * extent.ny + corner.y + y) * extent.nx + corner.x;
  }
};

/// A point in a queue's work that costs nothing until someone must wait for it. Empty: nothing to wait for.
class Fence {
 public:
  Fence() = default;

  /// Null if the fence is empty, or if its stream is a user's and so may be gone.
  const std::shared_ptr<Queue>& queue() const { return queue_; }
  void synchronize() const;
  bool reached() const noexcept;
  /// Whether this is known to be the same point of the same stream, or a later one.
  bool covers(const Fence& other) const {
    return queue_ && queue_ == other.queue_ && sequence_ >= other.sequence_;
  }

 private:
  friend class Queue;
  std::shared_ptr<Marker> marker() const;

  std::shared_ptr<Queue> queue_;
  std::uint64_t sequence_ = 0;
  std::shared_ptr<Marker> marker_;
};

/// A stream. Work runs in order, at some time before it is waited for. Safe to use from any thread.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  explicit Queue(std::shared_ptr<Backend> backend);
  virtual ~Queue() = default;

  Backend& backend() const { return *backend_; }
  virtual CUstream_st* native() const { return nullptr; }

  /// Device memory, usable in this queue's order. Throws OutOfMemory.
  virtual void* allocate(std::int64_t bytes) = 0;
  virtual void free(void* memory) = 0;
  /// free(), but the queue may keep a small block for its next allocation of that size, until
  /// Backend::trim().
  virtual void recycle(void* memory, std::int64_t /*bytes*/) { free(memory); }

  /// Either end may be on the host.
  virtual void copy(void* to, const void* from, std::int64_t bytes) = 0;
  virtual void copy_box(const BoxEnd& to, const BoxEnd& from, Shape box) = 0;
  virtual void clear(void* memory, std::int64_t bytes) = 0;
  /// Runs a function on the host in this queue's order. These are the kernels of the devices other than CUDA.
  virtual void enqueue(std::function<void()> work) = 0;
  /// Declares that kernels use this device memory or Array, for the simulated device to check.
  virtual void declare_use(const void* /*memory*/, bool /*writes*/) {}

  std::shared_ptr<Marker> record() { return record(false); }
  virtual std::shared_ptr<Marker> record(bool timed) = 0;
  virtual void wait(const std::shared_ptr<Marker>& marker) = 0;
  virtual void synchronize() = 0;

  /// The end of the work enqueued so far.
  Fence fence() noexcept;
  /// Makes later work wait for the fence.
  void wait(const Fence& fence);
  /// Gives the fences so far their event now, so that waiting for them will not mean waiting for later work.
  void mark() {
    if (!borrowed_) marker_for(sequence_);
  }
  /// A kernel may start before the kernels ahead of it end, if it waits for them before it writes. These two
  /// keep track of what it can then read: the work before the last kernel that started in the usual way.
  bool has_settled(const Fence& fence) const;
  /// Call after such a kernel, with a fence from before it.
  void settle(const Fence& fence) { settled_ = fence.sequence_; }
  /// A user's stream may be destroyed at any time, so its fences get their events at once.
  void set_borrowed() { borrowed_ = true; }

 private:
  friend class Fence;
  std::shared_ptr<Marker> marker_for(std::uint64_t sequence);

  struct Mark {
    std::uint64_t sequence;
    std::shared_ptr<Marker> marker;
  };

  std::shared_ptr<Backend> backend_;
  const std::uint64_t id_;
  bool borrowed_ = false;
  std::atomic<std::uint64_t> settled_ = 0;
  std::atomic<std::uint64_t> sequence_ = 0;
  std::mutex marks_mutex_;
  std::deque<Mark> marks_;
};

}  // namespace imgcache::detail
