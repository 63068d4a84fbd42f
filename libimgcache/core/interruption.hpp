#pragma once

#include <functional>
#include <string>

namespace imgcache::detail {

/// While it lives, this thread calls `check` now and then as it waits: for another's guard, with the cache's
/// mutex free, or for its turn at a file and the copy of that. What `check` throws ends the wait.
class Interruption {
 public:
  /// `tell` gets a line for the user when another process makes the wait long.
  explicit Interruption(std::function<void()> check, std::function<void(const std::string&)> tell = {});
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  /// Whether this thread has one.
  static bool expected();
  /// Calls this thread's latest, if there is one.
  static void check();
  static void tell(const std::string& line);

 private:
  std::function<void()> check_;
  std::function<void(const std::string&)> tell_;
  const Interruption* earlier_;
};

}  // namespace imgcache::detail
