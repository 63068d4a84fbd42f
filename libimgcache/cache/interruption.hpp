#pragma once

#include <functional>

namespace imgcache::detail {

/// While it lives, this thread calls `check` now and then as it waits for another's guard, with the cache's
/// mutex free. What that throws ends the wait.
class Interruption {
 public:
  explicit Interruption(std::function<void()> check);
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  /// Whether this thread has one.
  static bool expected();
  /// Calls this thread's latest, if there is one.
  static void check();

 private:
  std::function<void()> check_;
  const Interruption* earlier_;
};

}  // namespace imgcache::detail
