#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace imgcache::detail {

struct ScoredPlace {
  double x = 0;
  double y = 0;
  double score = 0;
};

/// The positions of those that are kept, the best first, if each drops the worse ones nearer than `distance`.
std::vector<std::size_t> best_apart(std::span<const ScoredPlace> places, double distance);

/// The same for anything with `x`, `y` and `score`.
template <class T>
std::vector<T> spaced(const std::vector<T>& all, double distance) {
  std::vector<ScoredPlace> places;
  places.reserve(all.size());
  for (const T& each : all) places.push_back({each.x, each.y, each.score});
  std::vector<T> kept;
  for (const std::size_t position : best_apart(places, distance)) kept.push_back(all[position]);
  return kept;
}

}  // namespace imgcache::detail
