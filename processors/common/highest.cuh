#pragma once

#include <cstdint>
#include <limits>

#include "core/portable.hpp"

namespace imgcache::detail {

/// The largest of some values, and the first place where it stands. NaNs never count.
struct Highest {
  float value = -std::numeric_limits<float>::infinity();
  std::int64_t index = -1;  ///< -1: there is none

  /// For indices that increase.
  IMGCACHE_PORTABLE void offer(float candidate, std::int64_t at) {
    if (candidate > value) *this = {candidate, at};
  }

  /// For a team's reduce().
  struct Combine {
    IMGCACHE_PORTABLE Highest operator()(const Highest& a, const Highest& b) const {
      return b.value > a.value || (b.value == a.value && b.index < a.index) ? b : a;
    }
  };
};

}  // namespace imgcache::detail
