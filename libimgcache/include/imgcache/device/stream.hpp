#pragma once

#include <imgcache/device/device.hpp>
#include <memory>

// Any of these calls throws DeviceError if the device fails, perhaps in earlier work, and InvalidArgument
// for an event or a stream of a device that it cannot take.

// CUDA's own handle types, declared here so that users of this header need no CUDA headers.
struct CUstream_st;
struct CUevent_st;

namespace imgcache {

namespace detail {
class Queue;
struct EventState;
}  // namespace detail

/// A point in a stream's work. A shared handle; safe to use from any thread.
class Event {
 public:
  /// Whether the work before it is done. Never waits.
  bool done() const;
  void synchronize() const;
  /// The device's time from an event of the same device to this one. Waits for both.
  double seconds_since(const Event& earlier) const;
  /// The cudaEvent_t; null on the other devices.
  CUevent_st* native() const;

 private:
  friend struct detail::Internals;
  explicit Event(std::shared_ptr<detail::EventState> state) : state_(std::move(state)) {}
  std::shared_ptr<detail::EventState> state_;
};

/// A GPU starts the waiting work of a high-priority stream first.
enum class Priority { normal, high };

/// An ordered queue of work on a device. A shared handle; safe to use from any thread.
class Stream {
 public:
  explicit Stream(const Device& device, Priority priority = Priority::normal);

  /// Uses a cudaStream_t of the device's primary context without owning it. It may be destroyed after the
  /// last call and guard that use it, even with work in flight. On the other devices `native` must be null.
  static Stream wrap(const Device& device, CUstream_st* native);

  /// The cudaStream_t; null on the other devices.
  CUstream_st* native() const;
  /// Lets a Stream stand in a kernel launch.
  operator CUstream_st*() const { return native(); }  // NOLINT(google-explicit-constructor)

  /// An event at the end of the work enqueued so far.
  Event record() const;
  /// Makes later work wait for an event, which may be of another device.
  void wait(const Event& event) const;
  /// Waits for all work enqueued so far.
  void synchronize() const;

 private:
  friend struct detail::Internals;
  explicit Stream(std::shared_ptr<detail::Queue> queue) : queue_(std::move(queue)) {}
  std::shared_ptr<detail::Queue> queue_;
};

}  // namespace imgcache
