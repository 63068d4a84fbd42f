#pragma once

#include <array>
#include <cstdint>
#include <imgcache/core/shape.hpp>
#include <imgcache/device/device.hpp>
#include <imgcache/device/filter.hpp>
#include <imgcache/device/stream.hpp>
#include <memory>
#include <string>

namespace imgcache::detail {

class Queue;

/// A cudaArray of floats with its texture objects. Destroy it only when no work uses it.
class Array {
 public:
  explicit Array(Shape extent) : extent_(extent) {}
  virtual ~Array() = default;

  Shape extent() const { return extent_; }
  virtual unsigned long long texture(Filter filter) const = 0;
  virtual cudaArray* native() const { return nullptr; }

 private:
  Shape extent_;
};

struct DeviceInfo {
  DeviceKind kind = DeviceKind::cpu;
  std::string id;
  std::string name;
  std::int64_t memory_bytes = 0;
  // What kernels are chosen by. The defaults are the simulated device's.
  int capability = 0;  ///< 90 for compute capability 9.0
  int multiprocessors = 4;
  std::int64_t shared_bytes = 32768;  ///< of a multiprocessor
  std::int64_t block_shared_bytes = 32768;
  std::array<char, 16> uuid{};  ///< tells cards apart, whatever numbers a process gives them
};

/// What the cache needs of a device. Every member may be called from any thread.
class Backend : public std::enable_shared_from_this<Backend> {
 public:
  explicit Backend(DeviceInfo info) : info_(std::move(info)) {}
  virtual ~Backend() = default;

  const DeviceInfo& info() const { return info_; }
  /// Each simulated device is one of its own.
  bool is_same_device(const Backend& other) const {
    return &other == this || (info_.id == other.info_.id && info_.kind != DeviceKind::simulated);
  }
  virtual std::int64_t free_bytes() = 0;

  /// Gives the memory that has been freed back to other programs.
  virtual void trim() {}
  /// Waits for all work on the device, ours or not.
  virtual void synchronize() {}

  std::shared_ptr<Queue> make_queue() { return make_queue(Priority::normal); }
  virtual std::shared_ptr<Queue> make_queue(Priority priority) = 0;
  virtual std::shared_ptr<Queue> wrap_queue(CUstream_st* /*native*/) { return make_queue(); }
  virtual std::unique_ptr<Array> make_array(Shape extent) = 0;

  /// Page-locks host memory, so that copies are fast and asynchronous. False if that was not possible.
  virtual bool lock_pages(void* /*memory*/, std::int64_t /*bytes*/) { return false; }
  virtual void unlock_pages(void* /*memory*/) noexcept {}
  virtual bool is_locked(const void* /*memory*/, std::int64_t /*bytes*/) { return false; }

 private:
  DeviceInfo info_;
};

std::shared_ptr<Backend> make_host_backend();
std::shared_ptr<Backend> make_simulated_backend();
/// Throws DeviceUnavailable.
std::shared_ptr<Backend> make_cuda_backend(int index);

}  // namespace imgcache::detail
