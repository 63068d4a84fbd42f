#include "pick/spacing.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "pick/grid.hpp"

namespace imgcache::detail {

std::vector<std::size_t> best_apart(std::span<const ScoredPlace> places, double distance) {
  std::vector<std::size_t> order(places.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return places[i].score; });
  if (places.empty() || !(distance > 0)) return order;

  // Each square has a list of what is kept in it. There are no more squares than places, give or take.
  const auto [left, right] = std::ranges::minmax(places, {}, &ScoredPlace::x);
  const auto [top, bottom] = std::ranges::minmax(places, {}, &ScoredPlace::y);
  const double side = std::max(
      distance, std::max(right.x - left.x, bottom.y - top.y) / std::sqrt(static_cast<double>(places.size())));
  const auto column = [side, first = left.x](double x) { return static_cast<int>((x - first) / side); };
  const auto row = [side, first = top.y](double y) { return static_cast<int>((y - first) / side); };
  Grid<std::int64_t> latest({column(right.x) + 1, row(bottom.y) + 1}, -1);
  std::vector<std::int64_t> earlier(places.size());

  const auto has_room = [&](const ScoredPlace& place) {
    const int x = column(place.x);
    const int y = row(place.y);
    for (int around = 0; around < 9; ++around) {
      for (auto i = latest.nearest(x + around % 3 - 1, y + around / 3 - 1); i >= 0; i = earlier[i]) {
        const double dx = places[i].x - place.x;
        const double dy = places[i].y - place.y;
        if (dx * dx + dy * dy < distance * distance) return false;
      }
    }
    return true;
  };
  std::vector<std::size_t> kept;
  for (const std::size_t i : order) {
    if (!has_room(places[i])) continue;
    earlier[i] = std::exchange(latest(column(places[i].x), row(places[i].y)), i);
    kept.push_back(i);
  }
  return kept;
}

}  // namespace imgcache::detail
