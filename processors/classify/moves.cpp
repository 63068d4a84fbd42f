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
    constexpr double enough_to_align = 15;
    std::vector<std::pair<double, double>> snrs;
    for (const ClassShape& shape : shapes) {
      if (shape.is_typical()) snrs.emplace_back(shape.snr, shape.size);
    }
    limit_ = std::min(enough_to_align, weighted_quantile(snrs, 0.5) / 2);
  }

  bool operator()(const ClassShape& shape) const { return !shape.is_typical() && shape.snr <= limit_; }

 private:
  double limit_;
};

}  // namespace

std::int64_t spare_classes(std::int64_t wanted) { return wanted / 5; }

std::vector<ClassMove> choose_moves(const std::vector<ClassShape>& shapes, std::int64_t wanted) {
  std::vector<std::int64_t> by_size(shapes.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, std::greater(), [&](std::int64_t c) { return shapes[c].size; });
  double mean = 0;
  for (const ClassShape& shape : shapes) mean += shape.size / static_cast<double>(wanted);

  const Faintness is_faint(shapes);
  std::vector<std::int64_t> views, faint, others, unused;
  double shares_of_others = 0;
  for (const std::int64_t c : by_size) {
    const ClassShape& shape = shapes[c];
    const double least = std::max(mean * (shape.is_typical() ? 0.15 : 0.02), 0.5);
    auto& group = shape.size < least ? unused : shape.is_typical() ? views : is_faint(shape) ? faint : others;
    group.push_back(c);
    if (&group == &others) shares_of_others += shape.size / mean;
  }
  // What can be seen, which may be another molecule, keeps classes in proportion to its particles.
  const std::int64_t for_faint = std::min(std::ssize(faint), 1 + wanted / 50);
  const std::int64_t for_others =
      std::min<std::int64_t>(std::ssize(others), std::llround(shares_of_others + 0.4));
  const std::int64_t room = std::max<std::int64_t>(wanted - for_faint - for_others, 1);

  while (std::ssize(views) > room) {
    unused.push_back(views.back());
    views.pop_back();
  }
  // The halves of a class must be large enough to last.
  const auto splittable =
      std::ranges::count_if(views, [&](std::int64_t c) { return shapes[c].size >= std::max(mean / 2, 2.0); });
  const std::int64_t splits = std::min(room - std::ssize(views), splittable);
  while (std::ssize(unused) < splits) {
    constexpr std::int64_t keep = 2;  // for faint junk of other kinds
    auto& group = std::ssize(faint) > for_faint + keep || std::ssize(others) <= for_others ? faint : others;
    unused.push_back(group.back());
    group.pop_back();
  }
  std::vector<ClassMove> moves;
  for (std::int64_t i = 0; i < std::ssize(unused); ++i) {
    if (i < splits || shapes[unused[i]].size > 0) moves.push_back({unused[i], i < splits ? views[i] : -1});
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
