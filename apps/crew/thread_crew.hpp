#pragma once

#include <functional>

#include "core/crew.hpp"

namespace imgcache::app {

/// Runs `work` on `size` threads, of which the caller's leads. The first failure ends the others, and is
/// rethrown.
void run_on_threads(int size, const std::function<void(detail::Crew&)>& work);

}  // namespace imgcache::app
