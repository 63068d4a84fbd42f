#include "pick/obstacles.hpp"

#include <cmath>
#include <complex>
#include <span>

namespace imgcache::detail {
namespace {

Marks unmarked(Marks marks) {
  for (unsigned char& mark : marks.values) mark ^= 1;
  return marks;
}

struct CarbonStep {
  int x;
  int y;
  int up_x;  ///< towards its higher side
  int up_y;
};

std::vector<CarbonStep> sharp_steps(const Grid<float>& levels, float least) {
  std::vector<CarbonStep> steps;
  levels.each([&](int x, int y) {
    const auto rise = [&](int u, int v) {
      return levels.nearest(x + u, y + v) - levels.nearest(x - u, y - v);
    };
    const float along_x = rise(2, 0);
    const float along_y = rise(0, 2);
    if (along_x * along_x + along_y * along_y <= least * least) return;
    const bool is_x = std::abs(along_x) > std::abs(along_y);
    const int u = !is_x ? 0 : along_x > 0 ? 1 : -1;
    const int v = is_x ? 0 : along_y > 0 ? 1 : -1;
    // A slope rises twice as much over twice the distance.
    if (rise(2 * u, 2 * v) > 0.75F * rise(4 * u, 4 * v)) steps.push_back({x, y, u, v});
  });
  return steps;
}

/// Carbon's edge is nearly straight, so one that ends in the open goes on along its line, if the levels rise
/// across that there too.
void extend_edge(std::span<const CarbonStep> steps, const Grid<float>& levels, float least, Marks& marks) {
  using Point = std::complex<double>;
  Point middle;
  Point up;
  for (const auto [x, y, u, v] : steps) middle += Point(x, y), up += Point(u, v);
  middle /= static_cast<double>(steps.size());
  Point squares;
  for (const CarbonStep& step : steps) squares += std::pow(Point(step.x, step.y) - middle, 2);
  const Point along = std::polar(1.0, std::arg(squares) / 2);
  const Point across = along * Point(0, (up / along).imag() > 0 ? 1 : -1);
  const auto level = [&](Point at) {
    return levels.nearest(static_cast<int>(std::lround(at.real())), static_cast<int>(std::lround(at.imag())));
  };
  for (const Point onward : {along, -along}) {
    const CarbonStep end = std::ranges::max(
        steps, {}, [&](const CarbonStep& step) { return (Point(step.x, step.y) / onward).real(); });
    std::vector<unsigned char*> line;
    double rise = 0;
    for (Point at(end.x + 0.5, end.y + 0.5);
         at.real() >= 0 && at.imag() >= 0 && at.real() < marks.nx && at.imag() < marks.ny; at += onward) {
      line.push_back(&marks(static_cast<int>(at.real()), static_cast<int>(at.imag())));
      rise += level(at + 3.0 * across) - level(at - 3.0 * across);
    }
    if (line.size() > steps.size() || rise < 0.3 * least * static_cast<double>(line.size())) continue;
    for (unsigned char* mark : line) *mark = 1;
  }
}

}  // namespace

Marks blank_cells(const Grid<float>& flat) {
  const Marks marks = cells_beyond(flat, 0.5F);
  Marks blank(flat.shape());
  const std::int64_t count = count_of(marks);
  if (count == 0) return blank;
  // Objects on a flat ground vanish when that grows by their size. Data beside a blank do not.
  const std::int64_t all = flat.shape().size();
  if (2 * (all - count_of(grown(marks, 4))) <= all - count) return blank;
  const Grid<int> regions = regions_of(marks);
  std::vector<unsigned char> outer(std::ranges::max(regions.values) + 1);
  regions.each([&](int x, int y) {
    if (marks(x, y) != 0 && (x == 0 || y == 0 || x == flat.nx - 1 || y == flat.ny - 1))
      outer[regions(x, y)] = 1;
  });
  regions.each([&](int x, int y) { blank(x, y) = outer[regions(x, y)]; });
  return grown(blank, 2);
}

Carbon find_carbon(const Grid<float>& levels, float least, int sign) {
  Carbon carbon{Marks(levels.shape())};
  // An edge that is clear in parts is followed where it is fainter, so that it has no gaps.
  std::vector<CarbonStep> steps = sharp_steps(levels, 0.45F * least);
  if (steps.empty()) return carbon;
  for (const CarbonStep& step : steps) carbon.marks(step.x, step.y) = 1;
  // An edge is long. Anything shorter is a crowd of objects.
  const Grid<int> edges = regions_of(grown(carbon.marks, 1));
  std::vector<int> cells(std::ranges::max(edges.values) + 1);
  for (const CarbonStep& step : sharp_steps(levels, least)) ++cells[edges(step.x, step.y)];
  constexpr int shortest = 30;
  for (const CarbonStep& step : steps)
    carbon.marks(step.x, step.y) = cells[edges(step.x, step.y)] >= shortest;
  std::erase_if(steps, [&](const CarbonStep& step) { return carbon.marks(step.x, step.y) == 0; });

  if (steps.empty()) return carbon;
  Grid<int> regions = regions_of(unmarked(grown(carbon.marks, 1)));
  if (std::ranges::max(regions.values) < 2) {
    extend_edge(steps, levels, least, carbon.marks);
    regions = regions_of(unmarked(grown(carbon.marks, 1)));
  }
  std::vector<std::int64_t> areas(std::ranges::max(regions.values) + 1);
  std::vector<int> higher(areas.size());
  for (const int region : regions.values) areas[region] += region > 0 ? 1 : 0;
  for (const auto [x, y, u, v] : steps) {
    ++higher[regions.nearest(x + 5 * u, y + 5 * v)];
    --higher[regions.nearest(x - 5 * u, y - 5 * v)];
  }
  // The largest stays, as ice beside an empty hole is on the dense side too.
  const auto largest = std::ranges::max_element(areas) - areas.begin();
  const auto goes = [&](int region) { return region > 0 && region != largest && higher[region] * sign >= 0; };
  Marks cut_off(levels.shape());
  regions.each([&](int x, int y) {
    cut_off(x, y) = goes(regions(x, y));
    if (regions(x, y) > 0 && regions(x, y) != largest && !goes(regions(x, y))) carbon.terraced = true;
  });
  carbon.marks = either(grown(cut_off, 1), carbon.marks);
  return carbon;
}

Marks bare_steps(const Grid<float>& levels, const Grid<float>& heights, float least) {
  Marks marks(levels.shape());
  for (const auto [x, y, u, v] : sharp_steps(levels, least)) {
    float highest = 0;
    for (int i = 0; i < 25; ++i)
      highest = std::max(highest, std::abs(heights.nearest(x + i % 5 - 2, y + i / 5 - 2)));
    marks(x, y) =
        highest < 0.5F * (levels.nearest(x + 2 * u, y + 2 * v) - levels.nearest(x - 2 * u, y - 2 * v));
  }
  return marks;
}

Marks cells_beyond(const Grid<float>& heights, float least) {
  Marks marks(heights.shape());
  std::ranges::transform(heights.values, marks.values.begin(),
                         [&](float at) { return std::abs(at) > least; });
  return marks;
}

Marks either(Marks first, const Marks& second) {
  std::ranges::transform(first.values, second.values, first.values.begin(), std::bit_or());
  return first;
}

}  // namespace imgcache::detail
