#pragma once

#include <imgcache/device/device.hpp>
#include <memory>

// CUDA's own handle types, declared here so that users of this header need no CUDA headers.
struct CUstream_st;

namespace imgcache {

namespace detail {
class Queue;
}  // namespace detail

/// An ordered queue of work on a device. A shared handle; safe to use from any thread.
class Stream {
 public:
  explicit Stream(const Device& device);

  /// The cudaStream_t; null on the other devices.
  CUstream_st* native() const;
  /// Lets a Stream stand in a kernel launch.
  operator CUstream_st*() const { return native(); }  // NOLINT(google-explicit-constructor)

  /// Waits for all work enqueued so far.
  void synchronize() const;

 private:
  friend struct detail::Internals;
  std::shared_ptr<detail::Queue> queue_;
};

}  // namespace imgcache
