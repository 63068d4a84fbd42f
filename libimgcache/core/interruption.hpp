#pragma once

#include <imgcache/core/interruption.hpp>
#include <string>

namespace imgcache::detail {

/// What the library's waits need of this thread's Interruption, besides its check.
struct Waits {
  /// Whether there is one. Otherwise a wait need not wake to check.
  static bool are_interruptible();
  /// Tells the user why a wait is long.
  static void explain(const std::string& line);
};

}  // namespace imgcache::detail
