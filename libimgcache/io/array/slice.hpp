#pragma once

#include <string_view>
#include <vector>

#include "io/array/array_part.hpp"

namespace imgcache::detail {

/// The places that a slice takes along one axis.
struct SliceRange {
  std::int64_t first = 0;
  std::int64_t count = 1;
  std::int64_t step = 1;  ///< may be negative
  bool dropped = false;   ///< a single index chose it, which leaves no axis
};

/// NumPy's basic slicing, as in "[::2, 1, ..., -100:]". Empty text takes all. Throws Error if the text is no
/// such slice, does not fit the lengths, or takes nothing.
std::vector<SliceRange> apply_slice(std::string_view text, const Lengths& lengths);

}  // namespace imgcache::detail
