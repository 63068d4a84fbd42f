#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/core/alignment.hpp>

// Plain values; nothing here throws. Progress is called on the thread of the call that it reports.

namespace imgcache {

/// Told now and then how many of a call's images are done. It may throw to stop the call.
using Progress = std::function<void(std::int64_t done)>;

}  // namespace imgcache
