#include "classify/moves.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace imgcache::detail {
namespace {

/// Tells the classes that are too faint to show anything, and so lose nothing if they are merged.
class Faintness {
 public:
  explicit Faintness(const std::vector<ClassShape>& shapes) {
    constexpr double of_noise = 30;  // what aligning it can bring about
    std::vector<std::pair<double, double>> snrs;
    for (const ClassShape& shape : shapes) {
      if (shape.is_typical()) snrs.emplace_back(shape.snr, shape.size);
    }
    limit_ = std::min(of_noise, weighted_quantile(snrs, 0.5) / 2);
  }

  bool operator()(const ClassShape& shape) const { return !shape.is_typical() && shape.snr <= limit_; }

 private:
  double limit_;
};

/// The classes by what they hold, the largest first.
struct ClassKinds {
  ClassKinds(const std::vector<ClassShape>& shapes, std::int64_t wanted) {
    std::vector<std::int64_t> by_size(shapes.size());
    std::iota(by_size.begin(), by_size.end(), 0);
    std::ranges::stable_sort(by_size, std::greater(), [&](std::int64_t c) { return shapes[c].size; });
    for (const ClassShape& shape : shapes) mean_size += shape.size / static_cast<double>(wanted);
    const Faintness is_faint(shapes);
    double shares_of_others = 0;
    for (const std::int64_t c : by_size) {
      const ClassShape& shape = shapes[c];
      const bool is_dying = shape.size < std::max(0.02 * mean_size, 0.5);
      auto& kind = is_dying ? unused : shape.is_typical() ? views : is_faint(shape) ? faint : others;
      kind.push_back(c);
      if (&kind == &others) shares_of_others += shape.size / mean_size;
    }
    for_faint = std::min(std::ssize(faint), 1 + wanted / 50);
    // What can be seen, which may be another molecule, keeps classes in proportion to its particles.
    for_others = std::min<std::int64_t>(std::ssize(others), std::llround(shares_of_others + 0.4));
    for_views = std::max<std::int64_t>(wanted - for_faint - for_others, 1);
  }

  /// An unused class, or else the smallest that junk can spare. There must be fewer views than `for_views`.
  std::int64_t take_spare() {
    constexpr std::int64_t more_kinds = 2;  // of faint junk, while it is learnt
    auto& kind = !unused.empty()                                                                  ? unused
                 : std::ssize(faint) > for_faint + more_kinds || std::ssize(others) <= for_others ? faint
                                                                                                  : others;
    const std::int64_t last = kind.back();
    kind.pop_back();
    return last;
  }

  double mean_size = 0;
  std::vector<std::int64_t> views, faint, others, unused;
  std::int64_t for_views, for_faint, for_others;  ///< how many classes of the result each may have
};

}  // namespace

std::int64_t spare_classes(std::int64_t wanted) {
  return wanted == 1 ? 0 : std::max<std::int64_t>(wanted / 5, 2);
}

std::vector<ClassMove> choose_moves(const std::vector<ClassShape>& shapes, const MisfitsOf& misfits_of,
                                    std::int64_t wanted) {
  ClassKinds kinds(shapes, wanted);
  const std::vector<Misfit> misfits = misfits_of(kinds.views);
  std::vector<std::int64_t> cheapest(kinds.views.rbegin(), kinds.views.rend());
  std::ranges::stable_sort(cheapest, {}, [&](std::int64_t c) { return misfits[c].of_merger; });
  // Where views are continuous no class is much looser than the rest, and the largest gains most.
  std::vector<std::int64_t> loosest = kinds.views;
  std::ranges::stable_sort(loosest, std::greater(), [&](std::int64_t c) {
    return misfits[c].excess + 0.1 * shapes[c].size * shapes[c].snr;
  });

  std::vector<bool> taken(shapes.size());
  const auto next_to_split = [&](std::int64_t but, std::int64_t nor) {
    const auto found = std::ranges::find_if(loosest, [&](std::int64_t c) {
      // Its halves must be large enough to last.
      return !taken[c] && c != but && c != nor && shapes[c].size >= std::max(kinds.mean_size / 2, 2.0);
    });
    return found == loosest.end() ? -1 : *found;
  };
  std::vector<ClassMove> moves;
  std::int64_t surplus = std::ssize(kinds.views) - kinds.for_views;
  for (; surplus < 0 && next_to_split(-1, -1) >= 0; ++surplus) {
    moves.push_back({kinds.take_spare(), next_to_split(-1, -1)});
    taken[moves.back().split] = true;
  }
  for (const std::int64_t c : cheapest) {
    const std::int64_t twin = misfits[c].twin;
    if (twin < 0 || taken[c] || taken[twin]) continue;
    const std::int64_t split = surplus > 0 ? -1 : next_to_split(c, twin);
    if (surplus <= 0 && (split < 0 || misfits[split].excess < misfits[c].of_merger)) break;
    moves.push_back({c, split});
    taken[c] = taken[twin] = true;
    if (split >= 0) taken[split] = true;
    surplus -= split < 0 ? 1 : 0;
  }
  return moves;
}

std::vector<std::int64_t> choose_mergers(const std::vector<ClassShape>& shapes, std::int64_t wanted) {
  const Faintness is_faint(shapes);
  std::vector<std::int64_t> joins(shapes.size());
  std::iota(joins.begin(), joins.end(), 0);
  std::vector<std::int64_t> left = joins;
  std::vector<ClassShape> merged = shapes;
  // Ward's cost, of the squared distance that a merger adds for each particle, within a tier.
  const auto cost = [&](const ClassShape& first, const ClassShape& second) {
    const double size = first.size * second.size / std::max(first.size + second.size, 1.0);
    const int tier = size < 0.25                                 ? 0
                     : first.is_typical() || second.is_typical() ? 3
                     : is_faint(first) != is_faint(second)       ? 2
                                                                 : 1;
    const double distance = is_faint(first) ? 0 : distance_between(first, second);
    return std::pair(tier, size * (0.01 + distance * distance));
  };
  while (std::ssize(left) > wanted) {
    std::pair pair(left[0], left[1]);
    auto least = cost(merged[left[0]], merged[left[1]]);
    for (auto first = left.begin(); first != left.end(); ++first) {
      for (auto second = first + 1; second != left.end(); ++second) {
        if (const auto own = cost(merged[*first], merged[*second]); own < least)
          std::tie(least, pair) = std::pair(own, std::pair(*first, *second));
      }
    }
    const auto [gone, kept] =
        merged[pair.first].size < merged[pair.second].size ? pair : std::pair(pair.second, pair.first);
    merged[kept].size += merged[gone].size;
    std::ranges::replace(joins, gone, kept);
    std::erase(left, gone);
  }
  return joins;
}

}  // namespace imgcache::detail
