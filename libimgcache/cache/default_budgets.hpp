#pragma once

#include <cstdint>

#include "core/host_limits.hpp"
#include "device/backend.hpp"

// The budgets of a cache that has the device and the host to itself.

namespace imgcache::detail {

inline std::int64_t default_device_budget(Backend& backend) {
  return backend.info().kind == DeviceKind::cuda ? backend.free_bytes() / 5 * 4 : host_memory_bytes() / 2;
}

inline std::int64_t default_host_budget(const Backend& backend) {
  return host_memory_bytes() / (backend.info().kind == DeviceKind::cuda ? 2 : 4);
}

}  // namespace imgcache::detail
