#include "classify/moves.hpp"

#include <algorithm>
#include <numeric>
#include "classify/knob.hpp"

namespace imgcache::detail {

std::vector<ClassMove> choose_moves(const ClassViews& views, std::int64_t iteration) {
  const WeightedSums& sums = views.sums;
  if (iteration % 2 == 1) return {};
  const auto shapes = shapes_of(views);
  std::vector<std::int64_t> order(sums.classes());
  std::iota(order.begin(), order.end(), 0);
  double mean = 0;
  std::vector<std::pair<double,double>> powers;
  for (auto c : order) { mean += sums.count(c) / static_cast<double>(order.size()); powers.emplace_back(shapes[c].power, sums.count(c)); }
  const double usual = weighted_quantile(powers, 0.6);
  std::vector<std::int64_t> freed, large;
  std::ranges::stable_sort(order, {}, [&](std::int64_t c) { return -sums.count(c); });
  int faint = 0;
  for (auto c : order) {
    const bool is_faint = shapes[c].power < knob("FAINT", 0.4) * usual;
    if (is_faint && ++faint > knob("KEEP", 3)) freed.push_back(c);
    else if (!is_faint && sums.count(c) < knob("TINY", 0.15) * mean) freed.push_back(c);
    else if (!is_faint && shapes[c].power < 2 * usual) large.push_back(c);
  }
  std::vector<ClassMove> moves;
  for (std::size_t i = 0; i < std::min(freed.size(), large.size()); ++i) moves.push_back({freed[freed.size() - 1 - i], large[i]});
  return moves;
}

}  // namespace imgcache::detail
