#pragma once

#include "core/portable.hpp"

namespace imgcache::detail {

/// For small numbers, and quicker than an integer division.
IMGCACHE_INLINE int quotient(int value, int by) {
  return static_cast<int>((static_cast<float>(value) + 0.5F) * (1 / static_cast<float>(by)));
}

/// Calls `body(quotient, remainder)` for this member's share of `rows * columns` items.
template <class Team, class Body>
IMGCACHE_INLINE void share_items(Team team, int rows, int columns, const Body& body) {
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
  for (int item = team.rank(); item < rows * columns; item += team.members()) {
    const int row = quotient(item, columns);
    body(row, item - row * columns);
  }
}

}  // namespace imgcache::detail
