#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>
#include <imgcache/device/page_lock.hpp>

#include "core/internals.hpp"
#include "device/queue.hpp"

namespace imgcache {

PageLock::PageLock(const Device& device, std::span<float> buffer) : buffer_(buffer) {
  if (device.kind() == DeviceKind::cpu || buffer.empty()) return;
  backend_ = detail::Internals::backend(device);
  const auto bytes = static_cast<std::int64_t>(buffer.size_bytes());
  const bool taken = backend_->is_locked(&buffer.front(), 1) || backend_->is_locked(&buffer.back(), 1);
  if (taken || !backend_->lock_pages(buffer.data(), bytes)) {
    throw DeviceError("cannot page-lock " + format_bytes(bytes) + ": is part of the buffer locked already?");
  }
}

PageLock::~PageLock() {
  if (!backend_) return;
  detail::retry_in_destructor([&] { backend_->synchronize(); });
  backend_->unlock_pages(buffer_.data());
}

}  // namespace imgcache
