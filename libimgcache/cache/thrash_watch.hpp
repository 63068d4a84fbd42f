#pragma once

#include <algorithm>
#include <cstdint>

namespace imgcache::detail {

/// Notices, once, that most misses fetch what was pushed out for lack of room.
class ThrashWatch {
 public:
  /// True at the miss that shows the thrashing. `resident` is the number of occupied slots.
  bool missed(bool was_pushed_out, std::int64_t resident) {
    constexpr std::int64_t fewest = 8;
    if (noticed_) return false;
    lead_ = std::max<std::int64_t>(lead_ + (was_pushed_out ? 1 : -1), 0);
    noticed_ = lead_ >= std::max(fewest, resident);
    return noticed_;
  }

 private:
  std::int64_t lead_ = 0;  ///< of repeated misses over first ones
  bool noticed_ = false;
};

}  // namespace imgcache::detail
