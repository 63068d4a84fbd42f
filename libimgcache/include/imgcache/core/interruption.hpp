#pragma once

#include <functional>
#include <string>

namespace imgcache {

namespace detail {
struct Waits;
}  // namespace detail

/// A way to stop long calls, as for Ctrl-C. While it lives, the library's calls on this thread run `check`
/// between batches and as they wait for a guard or a file. What `check` throws ends the call; it should not
/// be an Error, which the call could take for a failure of its own. Of nested ones, the latest counts.
class Interruption {
 public:
  /// `on_wait` gets a line for the user when another process makes a wait long.
  explicit Interruption(std::function<void()> check, std::function<void(const std::string&)> on_wait = {});
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  /// Runs this thread's `check`, if it has one. Call it in long loops of your own.
  static void check();

 private:
  friend struct detail::Waits;
  std::function<void()> check_;
  std::function<void(const std::string&)> on_wait_;
  const Interruption* earlier_;
};

}  // namespace imgcache
