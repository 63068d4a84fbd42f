#pragma once

#include <chrono>
#include <functional>
#include <imgcache/core/interruption.hpp>
#include <optional>
#include <string>

namespace imgcache {

/// An Interruption for a caller's own function, which may be slow and may use the library: it is called at
/// the first check, then at intervals, and never from within itself.
class PeriodicCheck {
 public:
  using Clock = std::chrono::steady_clock;

  /// An empty function leaves the thread's earlier Interruption in place. `on_wait` is an Interruption's.
  explicit PeriodicCheck(std::function<void()> call,
                         Clock::duration interval = std::chrono::milliseconds(100),
                         std::function<void(const std::string&)> on_wait = {});

 private:
  Clock::time_point due_;
  std::optional<Interruption> interruption_;
};

}  // namespace imgcache
