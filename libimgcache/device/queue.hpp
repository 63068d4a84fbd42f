#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <imgcache/device/stream.hpp>
#include <memory>
#include <mutex>

#include "device/backend.hpp"

namespace imgcache::detail {

/// An event: a point in a queue's work.
class Marker {
 public:
  virtual ~Marker() = default;
  virtual void synchronize() = 0;
  virtual bool reached() = 0;
};

/// One end of a copy of a box of floats: linear memory, on the host or the device, or an array.
struct BoxEnd {
  float* memory = nullptr;
  const Array* array = nullptr;
  Shape extent;
  Offset corner;
};

/// A point in a queue's work that costs nothing until someone must wait for it. Empty: nothing to wait for.
class Fence {
 public:
  Fence() = default;

  /// Null if the fence is empty, or if its stream is a user's and so may be gone.
  const std::shared_ptr<Queue>& queue() const { return queue_; }
  void synchronize() const;
  /// Also true once the device is lost, as its work will never run.
  bool reached() const noexcept;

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
  explicit Queue(std::shared_ptr<Backend> backend) : backend_(std::move(backend)) {}
  virtual ~Queue() = default;

  Backend& backend() const { return *backend_; }
  virtual CUstream_st* native() const { return nullptr; }

  /// Device memory, usable in this queue's order. Throws OutOfMemory.
  virtual void* allocate(std::int64_t bytes) = 0;
  virtual void free(void* memory) = 0;

  /// Either end may be on the host.
  virtual void copy(void* to, const void* from, std::int64_t bytes) = 0;
  virtual void copy_box(const BoxEnd& to, const BoxEnd& from, Shape box) = 0;
  virtual void clear(void* memory, std::int64_t bytes) = 0;
  /// Runs a function on the host in this queue's order. These are the kernels of the devices other than CUDA.
  virtual void enqueue(std::function<void()> work) = 0;
  /// Declares that kernels use this device memory or Array, for the simulated device to check.
  virtual void declare_use(const void* /*memory*/, bool /*writes*/) {}

  virtual std::shared_ptr<Marker> record() = 0;
  virtual void wait(const std::shared_ptr<Marker>& marker) = 0;
  virtual void synchronize() = 0;

  /// The end of the work enqueued so far.
  Fence fence();
  /// Makes later work wait for the fence.
  void wait(const Fence& fence);
  /// Gives the fences so far their event now, so that waiting for them will not mean waiting for later work.
  void mark() { marker_for(sequence_); }

 private:
  friend class Fence;
  std::shared_ptr<Marker> marker_for(std::uint64_t sequence);

  struct Mark {
    std::uint64_t sequence;
    std::shared_ptr<Marker> marker;
  };

  std::shared_ptr<Backend> backend_;
  std::atomic<std::uint64_t> sequence_ = 0;
  std::mutex marks_mutex_;
  std::deque<Mark> marks_;
};

}  // namespace imgcache::detail
