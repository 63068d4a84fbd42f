#include "classify/moves.hpp"

#include <algorithm>
#include <numeric>

namespace imgcache::detail {
namespace {

/// The classes, by a key of each.
template <class Key>
std::vector<std::int64_t> ordered(std::size_t count, Key key) {
  std::vector<std::int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](std::int64_t a, std::int64_t b) { return key(a) < key(b); });
  return order;
}

}  // namespace

std::vector<ClassMove> choose_moves(std::span<const std::int64_t> sizes,
                                    std::span<const NearestClass> likest) {
  const std::vector<std::int64_t> largest = ordered(sizes.size(), [&](std::int64_t c) { return -sizes[c]; });
  const std::int64_t mean = std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0}) / std::ssize(sizes);
  std::vector<bool> taken(sizes.size());
  std::vector<ClassMove> moves;
  // A class is split only if it is larger than `size_after`, so that moves keep the sizes even.
  const auto try_move = [&](std::int64_t freed, std::int64_t heir, std::int64_t size_after) {
    const auto split = std::find_if(largest.begin(), largest.end(),
                                    [&](std::int64_t c) { return !taken[c] && c != freed && c != heir; });
    if (taken[freed] || taken[heir] || split == largest.end() || sizes[*split] <= size_after) return;
    taken[freed] = taken[heir] = taken[*split] = true;
    moves.push_back({freed, *split});
  };

  for (auto c = largest.rbegin(); c != largest.rend() && sizes[*c] <= mean / 20; ++c)
    try_move(*c, *c, 2 * sizes[*c] + 1);

  // Ward's cost of a merger: the squared distance that it adds, summed over the particles.
  const auto cost = [&](std::int64_t c) {
    if (likest[c].other < 0) return 1e300;
    const auto own = static_cast<double>(sizes[c]);
    const auto others = static_cast<double>(sizes[likest[c].other]);
    return own * others / std::max(own + others, 1.0) * (1 - likest[c].correlation);
  };
  const std::vector<std::int64_t> cheapest = ordered(likest.size(), cost);
  for (std::size_t i = 0; i < (cheapest.size() + 1) / 2; ++i) {
    const std::int64_t c = cheapest[i];
    const std::int64_t other = likest[c].other;
    if (other < 0) break;
    const bool smaller = sizes[c] < sizes[other];
    try_move(smaller ? c : other, smaller ? other : c, (sizes[c] + sizes[other]) * 4 / 5);
  }
  return moves;
}

}  // namespace imgcache::detail
