#include <cmath>

#include "common/highest.cuh"
#include "common/vertex.hpp"
#include "pick/grid.hpp"
#include "pick/planes.cuh"
#include "pick/summits.hpp"

namespace imgcache::detail {
namespace {

/// Of equal neighbours the first counts, and a flat has none.
IMGCACHE_INLINE bool is_summit(Plane map, int x, int y) {
  const float value = map(x, y);
  for (int v = std::max(y - 1, 0); v <= std::min(y + 1, map.ny - 1); ++v) {
    for (int u = std::max(x - 1, 0); u <= std::min(x + 1, map.nx - 1); ++u) {
      if (v < y || (v == y && u < x) ? map(u, v) >= value : map(u, v) > value) return false;
    }
  }
  return value > map.nearest(x + 1, y + 1) || value > map.nearest(x - 1, y - 1);
}

/// Four layers: x, y, the score and the template, which is -1 where there is no summit.
struct BestOfSquare {
  SummitRegion region;
  int side;
  Int3 squares;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, int item, float* to, Plane scores, Plane sharp,
                                    Plane which) const {
    const int left = region.left + item % squares.x * side;
    const int top = region.top + item / squares.x * side;
    const int width = std::min(side, region.right - left);
    Highest best;
    share_sites(team, width, std::min(side, region.bottom - top), 1,
                [&](int u, int v, int /*z*/, std::int64_t within) {
                  const float value = scores(left + u, top + v);
                  if (value > best.value && is_summit(scores, left + u, top + v)) best.offer(value, within);
                });
    best = team.reduce(best, Highest::Combine());
    if (team.rank() != 0) return;
    const std::int64_t layer = squares.size();
    to[item] = to[layer + item] = to[2 * layer + item] = to[3 * layer + item] = -1;
    if (best.index < 0) return;
    int x = left + static_cast<int>(best.index % width);
    int y = top + static_cast<int>(best.index / width);
    Highest near;
    for (int i = 0; i < 9; ++i) near.offer(sharp.nearest(x + i % 3 - 1, y + i / 3 - 1), i);
    const int u = std::min(std::max(x + static_cast<int>(near.index % 3) - 1, 0), scores.nx - 1);
    const int v = std::min(std::max(y + static_cast<int>(near.index / 3) - 1, 0), scores.ny - 1);
    const bool peaks = is_summit(sharp, u, v);
    if (peaks) x = u, y = v;
    const Plane map = peaks ? sharp : scores;
    to[item] = static_cast<float>(x) + vertex(map.nearest(x - 1, y), map(x, y), map.nearest(x + 1, y));
    to[layer + item] =
        static_cast<float>(y) + vertex(map.nearest(x, y - 1), map(x, y), map.nearest(x, y + 1));
    to[2 * layer + item] = best.value;
    to[3 * layer + item] = which(x, y);
  }
};

template <bool AlongX>
struct PoolLogs {
  float falloff;
  int reach;
  float scale;
  float offset;

  IMGCACHE_PORTABLE float operator()(Site site, Plane map) const {
    const auto term = [&](int i) {
      return (AlongX ? map.nearest(site.x + i, site.y) : map.nearest(site.x, site.y + i)) -
             falloff * static_cast<float>(i * i);
    };
    float highest = term(0);
    for (int i = -reach; i <= reach; ++i) highest = std::max(highest, term(i));
    float sum = 0;
    for (int i = -reach; i <= reach; ++i) sum += std::exp(term(i) - highest);
    return (highest + std::log(sum)) * scale + offset;
  }
};

}  // namespace

std::vector<Summit> find_summits(Context& context, const Image& scores, const Image& sharp,
                                 const Image& which, SummitRegion region, double side) {
  if (region.right <= region.left || region.bottom <= region.top) return {};
  // A square of 2 holds one summit at most.
  const auto whole = static_cast<int>(std::clamp(side, 2.0, 64.0));
  const Shape squares{divide_up(region.right - region.left, whole),
                      divide_up(region.bottom - region.top, whole)};
  const std::vector<Grid<float>> layers =
      to_grids(context, plane_by_teams(context, {squares.nx, squares.ny, 4}, std::int64_t{whole} * whole,
                                       BestOfSquare{region, whole, to_int3(squares)}, scores, sharp, which));
  std::vector<Summit> summits;
  for (std::int64_t i = 0; i < squares.size(); ++i) {
    const auto template_there = static_cast<std::int64_t>(layers[3].values[i]);
    if (template_there >= 0)
      summits.push_back({layers[0].values[i], layers[1].values[i], layers[2].values[i], template_there});
  }
  return summits;
}

Image pooled_likelihood(Context& context, const Image& map, Shape shape, float sigma, float scale,
                        float offset) {
  const float falloff = 1 / (2 * sigma * sigma);
  const auto reach = static_cast<int>(std::ceil(2 * sigma));
  float total = 0;
  for (int i = -reach; i <= reach; ++i) total += std::exp(-falloff * static_cast<float>(i * i));
  const Image rows = plane_of(context, shape, PoolLogs<true>{falloff, reach, 1, 0}, map);
  return plane_of(context, shape,
                  PoolLogs<false>{falloff, reach, scale, offset - 2 * std::log(total) * scale}, rows);
}

}  // namespace imgcache::detail
