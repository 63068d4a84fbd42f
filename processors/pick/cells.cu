#include <cmath>

#include "pick/cells.hpp"
#include "pick/planes.cuh"

namespace imgcache::detail {
namespace {

struct CellSums {
  float level;
  float along_x;
  float along_y;

  IMGCACHE_INLINE CellSums operator+(const CellSums& other) const {
    return {level + other.level, along_x + other.along_x, along_y + other.along_y};
  }
};

struct MeasureCell {
  int cell;
  Int3 cells;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, int item, float* to, Plane image) const {
    const int left = item % cells.x * cell;
    const int top = item / cells.x * cell;
    const float pivot = image(left, top);
    CellSums sums{0, 0, 0};
    // The last cells look at the remaining pixels too, so that none that is not finite goes unseen.
    const int width = item % cells.x + 1 == cells.x ? image.nx - left : cell;
    const int height = item / cells.x + 1 == cells.y ? image.ny - top : cell;
    share_sites(team, width, height, 1, [&](int u, int v, int /*z*/, std::int64_t /*within*/) {
      const float value = image(left + u, top + v);
      const float counts = u < cell && v < cell ? 1.0F : 0.0F;
      const float dx = image.nearest(left + u + 1, top + v) - value;
      const float dy = image.nearest(left + u, top + v + 1) - value;
      sums = sums + CellSums{counts * (value - pivot), counts * dx * dx, counts * dy * dy};
    });
    sums = team.reduce(sums, Plus());
    if (team.rank() != 0) return;
    const auto area = static_cast<float>(std::min(width, cell) * std::min(height, cell));
    to[item] = pivot + sums.level / area;
    to[cells.size() + item] = (sums.along_x + sums.along_y) / (4 * area);
    to[2 * cells.size() + item] = sums.along_x == 0 || sums.along_y == 0 ? 1.0F : 0.0F;
  }
};

struct PlaneWindow {
  static constexpr int most_reach = 24;

  int reach;
  bool has_base;
  float gaussian[most_reach + 1];

  /// Without a base, any one cell's value serves, and saves the sums' precision.
  IMGCACHE_INLINE float base_at(Plane base, int x, int y) const {
    return has_base ? base(x, y) : base(base.nx / 2, base.ny / 2);
  }
};

/// Layers of sums along x: of the weights times 1, x and x squared, and of the values times 1 and x.
struct RowMoments {
  PlaneWindow window;

  IMGCACHE_PORTABLE float operator()(Site site, Plane cells, Plane weights, Plane base) const {
    const int reach = window.reach;
    const int power = site.z % 3;
    float sum = 0;
    for (int x = std::max(site.x - reach, 0); x <= std::min(site.x + reach, cells.nx - 1); ++x) {
      const auto u = static_cast<float>(x - site.x);
      const float term = window.gaussian[std::abs(x - site.x)] * weights(x, site.y) * (power > 0 ? u : 1) *
                         (power > 1 ? u : 1);
      sum += site.z < 3 ? term : term * (cells(x, site.y) - window.base_at(base, x, site.y));
    }
    return sum;
  }
};

struct FitPlane {
  PlaneWindow window;

  IMGCACHE_PORTABLE float operator()(Site site, Plane cells, Plane rows, Plane base) const {
    const int reach = window.reach;
    float w = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0, f = 0, fx = 0, fy = 0;
    for (int row = std::max(site.y - reach, 0); row <= std::min(site.y + reach, cells.ny - 1); ++row) {
      const auto v = static_cast<float>(row - site.y);
      const float g = window.gaussian[std::abs(row - site.y)];
      const float ones = g * rows(site.x, row, 0);
      const float firsts = g * rows(site.x, row, 1);
      const float values = g * rows(site.x, row, 3);
      w += ones, y += ones * v, yy += ones * v * v;
      x += firsts, xy += firsts * v, xx += g * rows(site.x, row, 2);
      f += values, fy += values * v, fx += g * rows(site.x, row, 4);
    }
    if (!(w > 1e-4F)) return cells(site.x, site.y);
    x /= w, y /= w, f /= w;
    constexpr float damping = 0.02F;  // of slopes that too few cells define
    xx = xx / w - x * x + damping, yy = yy / w - y * y + damping, xy = xy / w - x * y;
    fx = fx / w - f * x, fy = fy / w - f * y;
    const float rise = (x * (fx * yy - fy * xy) + y * (fy * xx - fx * xy)) / (xx * yy - xy * xy);
    return window.base_at(base, site.x, site.y) + (f - rise);
  }
};

struct SmoothResidual {
  IMGCACHE_PORTABLE float operator()(Site site, Plane cells, Plane trend, Plane weights) const {
    float sum = 0;
    for (int v = -1; v <= 1; ++v) {
      for (int u = -1; u <= 1; ++u) {
        const int x = site.x + u;
        const int y = site.y + v;
        if (x < 0 || y < 0 || x >= cells.nx || y >= cells.ny) continue;
        sum +=
            (u == 0 ? 0.5F : 0.25F) * (v == 0 ? 0.5F : 0.25F) * weights(x, y) * (cells(x, y) - trend(x, y));
      }
    }
    return sum;
  }
};

template <bool AlongX>
struct RunningMedian {
  static constexpr int window = 15;
  int layer;
  bool mirrored;

  IMGCACHE_PORTABLE float operator()(Site site, Plane cells) const {
    const int length = AlongX ? cells.nx : cells.ny;
    const int centred = (AlongX ? site.x : site.y) - window / 2;
    const int first = mirrored ? centred : std::max(std::min(centred, length - window), 0);
    float values[window];
    IMGCACHE_UNROLL
    for (int i = 0; i < window; ++i) {
      const int at =
          length < window ? i * length / window : std::min(std::abs(first + i), 2 * (length - 1) - first - i);
      values[i] = AlongX ? cells(at, site.y, layer) : cells(site.x, at, layer);
    }
    sort_least<window / 2 + 1>(values);
    return values[window / 2];
  }
};

struct ThreeLayers {
  IMGCACHE_PORTABLE float operator()(Site site, Plane first, Plane second, Plane third) const {
    return (site.z == 0 ? first : site.z == 1 ? second : third)(site.x, site.y);
  }
};

struct LevelPixel {
  float per_cell;

  IMGCACHE_PORTABLE float operator()(Site site, Plane image, Plane background, Plane weights) const {
    if (site.x >= image.nx || site.y >= image.ny) return 0;
    const float x = (static_cast<float>(site.x) + 0.5F) * per_cell - 0.5F;
    const float y = (static_cast<float>(site.y) + 0.5F) * per_cell - 0.5F;
    return (image(site.x, site.y) - background.between(x, y, 1.5F)) * weights.between(x, y);
  }
};

Shape one_layer(const Image& cells) { return {cells.shape().nx, cells.shape().ny}; }

}  // namespace

Image cell_statistics(Context& context, const Image& image, int cell) {
  const Shape cells{std::max<std::int64_t>(image.shape().nx / cell, 1),
                    std::max<std::int64_t>(image.shape().ny / cell, 1)};
  return plane_by_teams(context, {cells.nx, cells.ny, 3}, std::int64_t{cell} * cell,
                        MeasureCell{cell, to_int3(cells)}, image);
}

Image local_planes(Context& context, const Image& cells, const Image& weights, float sigma,
                   const std::optional<Image>& base) {
  PlaneWindow window{std::min(static_cast<int>(3 * sigma), PlaneWindow::most_reach), base.has_value(), {}};
  for (int i = 0; i <= window.reach; ++i)
    window.gaussian[i] = std::exp(-static_cast<float>(i * i) / (2 * sigma * sigma));
  const Shape shape = one_layer(cells);
  const Image& under = base ? *base : cells;
  const Image rows = plane_of(context, {shape.nx, shape.ny, 5}, RowMoments{window}, cells, weights, under);
  return plane_of(context, shape, FitPlane{window}, cells, rows, under);
}

Image cell_residuals(Context& context, const Image& cells, const Image& trend, const Image& weights) {
  return plane_of(context, one_layer(cells), SmoothResidual(), cells, trend, weights);
}

Image running_medians(Context& context, const Image& cells, int layer, bool mirrored) {
  const Image rows = plane_of(context, one_layer(cells), RunningMedian<true>{layer, mirrored}, cells);
  return plane_of(context, one_layer(cells), RunningMedian<false>{0, mirrored}, rows);
}

Image layered(Context& context, const Image& first, const Image& second, const Image& third) {
  return plane_of(context, {first.shape().nx, first.shape().ny, 3}, ThreeLayers(), first, second, third);
}

Image levelled(Context& context, const Image& image, int cell, const Image& background, const Image& weights,
               Shape padded) {
  return plane_of(context, padded, LevelPixel{1 / static_cast<float>(cell)}, image, background, weights);
}

}  // namespace imgcache::detail
