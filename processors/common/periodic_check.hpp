#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "core/interruption.hpp"

namespace imgcache::detail {

/// An Interruption for a caller's own function, which may be slow and may use the library: it is called at
/// the first check, then at intervals, and never from within itself.
class PeriodicCheck {
 public:
  using Clock = std::chrono::steady_clock;

  /// An empty function leaves the thread's earlier Interruption in place.
  explicit PeriodicCheck(std::function<void()> call,
                         Clock::duration interval = std::chrono::milliseconds(100));

 private:
  Clock::time_point due_;
  std::optional<Interruption> interruption_;
};

}  // namespace imgcache::detail
