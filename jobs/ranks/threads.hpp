#pragma once

#include <functional>
#include <imgcache/core/communicator.hpp>

namespace imgcache::jobs {

/// Runs `work` on `size` threads, of which the caller's is rank 0. The first failure ends the others, and is
/// rethrown.
void run_on_threads(int size, const std::function<void(Communicator&)>& work);

}  // namespace imgcache::jobs
