#pragma once

#include <imgcache/device/device.hpp>
#include <memory>
#include <span>

// Any thread may copy from the buffer, or end the lock.

namespace imgcache {

/// Page-locks a host buffer for its own lifetime, so that copies to and from it are fast and asynchronous.
/// Locking takes about 0.5 s a GiB, so keep it for many copies.
class [[nodiscard]] PageLock {
 public:
  /// Throws DeviceError if the buffer cannot be locked, as when part of it is already.
  PageLock(const Device& device, std::span<float> buffer);
  PageLock(const PageLock&) = delete;
  PageLock& operator=(const PageLock&) = delete;
  /// Waits for the device, as copies may still use the buffer.
  ~PageLock();

 private:
  std::shared_ptr<detail::Backend> backend_;
  std::span<float> buffer_;
};

}  // namespace imgcache
