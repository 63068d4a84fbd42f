#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <imgcache/cache/access.hpp>
#include <mutex>

namespace imgcache::detail {

enum class Link { host, upload, download, device };

constexpr bool on_device(Place place) { return place == Place::gpu || place == Place::texture; }

constexpr Link link_between(Place from, Place to) {
  if (on_device(from)) return on_device(to) ? Link::device : Link::download;
  return on_device(to) ? Link::upload : Link::host;
}

/// How long a copy takes: a latency and a rate for each link, which follow the copies that are timed.
/// Safe to use from any thread.
class CostModel {
 public:
  double seconds(Link link, std::int64_t bytes) const {
    const std::lock_guard lock(mutex_);
    const Cost& cost = costs_[static_cast<int>(link)];
    return cost.latency + cost.per_byte * static_cast<double>(bytes);
  }

  /// Each term takes its share of the error. One stalled copy moves it only so far.
  void observe(Link link, std::int64_t bytes, double measured_seconds) {
    constexpr double weight = 0.25;
    const std::lock_guard lock(mutex_);
    Cost& cost = costs_[static_cast<int>(link)];
    const double moving = cost.per_byte * static_cast<double>(bytes);
    const double ratio = std::clamp(measured_seconds / (cost.latency + moving), 0.1, 4.0);
    const double share = moving / (cost.latency + moving);
    cost.per_byte *= 1 + weight * share * (ratio - 1);
    cost.latency *= 1 + weight * (1 - share) * (ratio - 1);
  }

 private:
  struct Cost {
    double latency;
    double per_byte;
  };

  mutable std::mutex mutex_;
  /// A modest PCIe card, until there are measurements.
  std::array<Cost, 4> costs_{{{1e-6, 1 / 8e9}, {1e-5, 1 / 6e9}, {1e-5, 1 / 6e9}, {5e-6, 1 / 2e11}}};
};

}  // namespace imgcache::detail
