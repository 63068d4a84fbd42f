#pragma once

#include <chrono>
#include <cstring>
#include <limits>
#include <vector>

#include "device/queue.hpp"

namespace imgcache::detail {

/// An array of the devices that work in host memory. Its "texture" is the address of its pixels.
class HostArray : public Array {
 public:
  explicit HostArray(Shape extent)
      : Array(extent), pixels_(extent.size(), std::numeric_limits<float>::quiet_NaN()) {}

  float* pixels() const { return pixels_.data(); }
  unsigned long long texture(Filter /*filter*/) const override {
    return reinterpret_cast<std::uintptr_t>(pixels());
  }

 private:
  mutable std::vector<float> pixels_;
};

/// An event of those devices, which notes when the host passed it.
class HostMarker : public Marker {
 public:
  using Clock = std::chrono::steady_clock;

  std::optional<double> seconds_since(const Marker& earlier) const noexcept override {
    return std::chrono::duration<double>(*time - *static_cast<const HostMarker&>(earlier).time).count();
  }

  const std::shared_ptr<Clock::time_point> time = std::make_shared<Clock::time_point>(Clock::now());
};

inline float* host_pixels(const BoxEnd& end) {
  return end.array != nullptr ? static_cast<const HostArray*>(end.array)->pixels() : end.memory;
}

inline void copy_box_on_host(const BoxEnd& to, const BoxEnd& from, Shape box) {
  const auto row = [](const BoxEnd& end, std::int64_t y, std::int64_t z) {
    return host_pixels(end) + end.row_start(y, z);
  };
  for (std::int64_t z = 0; z < box.nz; ++z) {
    for (std::int64_t y = 0; y < box.ny; ++y)
      std::memcpy(row(to, y, z), row(from, y, z), box.nx * sizeof(float));
  }
}

}  // namespace imgcache::detail
