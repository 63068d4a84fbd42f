#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "pick/summits.hpp"

namespace imgcache::detail {

/// Removes the peaks that a strong one nearby explains. `sources` has the best first, and those from `least`
/// up count. `share(source, peak, distance)` is how much of its score a source may give to a peak within
/// `reach`.
template <class Share>
void drop_echoes(std::vector<Summit>& summits, const std::vector<Summit>& sources, double least, double reach,
                 Share share) {
  std::vector<Summit> strong(
      sources.begin(), std::ranges::find_if(sources, [&](const Summit& at) { return at.score < least; }));
  std::ranges::sort(strong, {}, &Summit::y);
  std::erase_if(summits, [&](const Summit& at) {
    return std::any_of(std::ranges::lower_bound(strong, at.y - reach, {}, &Summit::y),
                       std::ranges::upper_bound(strong, at.y + reach, {}, &Summit::y),
                       [&](const Summit& source) {
                         if (std::abs(source.x - at.x) > reach || source.score <= at.score) return false;
                         const double distance = std::hypot(source.x - at.x, source.y - at.y);
                         return distance < reach && at.score < share(source, at, distance) * source.score;
                       });
  });
}

}  // namespace imgcache::detail
