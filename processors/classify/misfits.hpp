#pragma once

#include <vector>

#include "classify/class_model.hpp"

namespace imgcache::detail {

/// What a class costs, and what it could gain, in the power of its particles that is left unexplained. The
/// unit is the noise's power in one number.
struct Misfit {
  std::int64_t twin = -1;  ///< the class that it is cheapest to merge with
  double of_merger = 0;    ///< what that would add
  double excess = 0;       ///< what it has now beyond a tight class, as when it holds two views
};

/// Of the `chosen` classes, among themselves, at low resolution. The others get none.
std::vector<Misfit> misfits_of(const WeightedSums& sums, const std::vector<std::int64_t>& chosen,
                               bool mirror);

}  // namespace imgcache::detail
