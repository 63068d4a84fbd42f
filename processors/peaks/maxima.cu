#include "peaks/maxima.hpp"

#include "common/highest.cuh"
#include "common/vertex.hpp"
#include "core/checks.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

struct Extremes {
  Highest top;
  float second = -INFINITY;
  float lowest = INFINITY;

  IMGCACHE_INLINE void offer(float value, std::int64_t at) {
    // In this order of the arguments, a NaN changes nothing.
    lowest = std::min(lowest, value);
    second = std::max(second, std::min(value, top.value));
    top.offer(value, at);
  }

  IMGCACHE_INLINE Extremes operator+(const Extremes& other) const {
    return {Highest::Combine()(top, other.top),
            std::max(std::max(second, other.second), std::min(top.value, other.top.value)),
            std::min(lowest, other.lowest)};
  }
};

/// The parabolas through a pixel and its neighbours.
struct Fit {
  Vector shift{};
  float gain = 0;  ///< what they rise above the pixel, together
  float curvature = 0;
  bool is_peak = true;
};

struct FindMaximum {
  Rolled maps;  ///< rolled so that the window starts at the first pixel
  Int3 lowest;  ///< that pixel's shift
  Int3 extent;
  float limit;
  Maximum* maxima;

  template <class Team>
  IMGCACHE_INLINE void operator()(Team team, std::int64_t map) const {
    Extremes all;
    scan(team, map, [&](float value, std::int64_t within) { all.offer(value, within); });
    all = team.reduce(all, Plus());
    if (team.rank() != 0) return;
    Maximum maximum{0, 0, 0, all.top.index < 0 ? NAN : all.top.value};
    if (std::isfinite(maximum.value)) {
      // A mask of very low values says nothing of the rounding errors.
      maximum.height = std::min(maximum.value - all.lowest, 2 * std::abs(maximum.value));
      maximum.rounding = 0x1p-21F * std::abs(maximum.value) + 0x1p-20F * maximum.height;
    }
    const bool blank =
        all.lowest == maximum.value && maps(map, -lowest.x, -lowest.y, -lowest.z) == maximum.value;
    if (all.top.index >= 0 && !blank) {
      maximum.is_tied = all.second >= maximum.value - maximum.rounding;
      set_place(maximum, fit_at(map, all.top.index, maximum.rounding));
    }
    maxima[map] = maximum;
  }

  static IMGCACHE_INLINE void set_place(Maximum& maximum, const Fit& fit) {
    maximum.dx = fit.shift[0];
    maximum.dy = fit.shift[1];
    maximum.dz = fit.shift[2];
    maximum.curvature = fit.curvature;
    maximum.rivals = {fit.shift, fit.shift};
  }

  template <class Team, class Visit>
  IMGCACHE_INLINE void scan(Team team, std::int64_t map, const Visit& visit) const {
    if constexpr (Team::size > 1) {
      share_sites(team, extent.x, extent.y, extent.z,
                  [&](int x, int y, int z, std::int64_t within) { visit(maps(map, x, y, z), within); });
    } else {
      // A row of the window is two runs in memory, which spares the CPU the wrapping of each pixel.
      const Int3 n = maps.shape;
      const int first = wrap(-maps.by.x, n.x);
      const int turn = std::min(n.x - first, extent.x);
      share_sites(team, 1, extent.y, extent.z, [&](int /*x*/, int y, int z, std::int64_t line) {
        const float* const row =
            maps.pixels.data +
            ((map * n.z + wrap(z - maps.by.z, n.z)) * n.y + wrap(y - maps.by.y, n.y)) * n.x;
        for (int x = 0; x < turn; ++x) visit(row[first + x], line * extent.x + x);
        for (int x = turn; x < extent.x; ++x) visit(row[x - turn], line * extent.x + x);
      });
    }
  }

  IMGCACHE_INLINE std::array<int, 3> pixel_of(std::int64_t place) const {
    const std::int64_t row = place / extent.x;
    const auto z = static_cast<int>(extent.z == 1 ? 0 : row / extent.y);
    return {static_cast<int>(place - row * extent.x), static_cast<int>(row - std::int64_t{z} * extent.y), z};
  }

  IMGCACHE_INLINE float beside(std::int64_t map, std::array<int, 3> pixel, int axis, int by) const {
    pixel[axis] += by;
    const Int3 n = maps.shape;
    return maps(map, wrap(pixel[0], n.x), wrap(pixel[1], n.y), wrap(pixel[2], n.z));
  }

  IMGCACHE_INLINE Fit fit_at(std::int64_t map, std::int64_t place, float rounding) const {
    const std::array<int, 3> pixel = pixel_of(place);
    const float value = maps(map, pixel[0], pixel[1], pixel[2]);
    Fit fit;
    IMGCACHE_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      if (along(maps.shape, axis) == 1) continue;
      const float before = beside(map, pixel, axis, -1);
      const float after = beside(map, pixel, axis, 1);
      const float curvature = (value - before) + (value - after);
      const float offset = curvature > 2 * rounding ? vertex(before, value, after) : 0;
      const float shift = static_cast<float>(along(lowest, axis) + pixel[axis]) + offset;
      fit.shift[axis] = shift < -limit ? -limit : shift > limit ? limit : shift;
      if (offset != 0) fit.gain += curvature * offset * offset / 2;
      if (std::isfinite(curvature)) fit.curvature = std::max(fit.curvature, curvature);
      if (std::max(before, after) > value + rounding) fit.is_peak = false;
    }
    return fit;
  }
};

/// The passes that few maps need. In FindMaximum, their registers would slow all maps.
struct SettleMaxima : FindMaximum {
  float rivals_above;
  std::int64_t count;
  int group;  ///< the maps that a team looks through, up to 32

  template <class Team>
  IMGCACHE_INLINE void operator()(Team team, std::int64_t item) const {
    const std::int64_t first = item * group;
    unsigned unsettled = 0;
    for (int i = team.rank(); i < group && first + i < count; i += Team::size) {
      if (maxima[first + i].is_tied || maxima[first + i].value > rivals_above) unsettled |= 1U << i;
    }
    unsettled = team.reduce(unsettled, Plus());
    for (std::int64_t map = first; unsettled != 0; ++map, unsettled /= 2) {
      if (unsettled % 2 == 0) continue;
      Maximum maximum = maxima[map];
      if (maximum.is_tied) move_to(map, nearest_equal(team, map, maximum), maximum);
      if (maximum.value > rivals_above) find_rivals(team, map, maximum);
      if (team.rank() == 0) maxima[map] = maximum;
    }
  }

  template <class Team>
  IMGCACHE_INLINE std::int64_t nearest_equal(Team team, std::int64_t map, const Maximum& maximum) const {
    Highest nearest;
    scan(team, map, [&](float value, std::int64_t place) {
      if (value >= maximum.value - maximum.rounding)
        nearest.offer(-remoteness(fit_at(map, place, maximum.rounding).shift), place);
    });
    return team.reduce(nearest, Highest::Combine()).index;
  }

  /// Whether three or more pixels in a row equal the maximum, and end in a step, unlike the top of a broad
  /// peak.
  IMGCACHE_INLINE bool is_level(std::int64_t map, const std::array<int, 3>& pixel, int axis,
                                const Maximum& maximum) const {
    constexpr float least_step = 32;
    if (along(maps.shape, axis) == 1 || least_step * least_step * maximum.rounding > maximum.height)
      return false;
    int equal = 1;
    for (int sign = -1; sign <= 1; sign += 2) {
      for (int by = sign; pixel[axis] + by >= -1 && pixel[axis] + by <= along(extent, axis); by += sign) {
        const float drop = std::abs(maximum.value - beside(map, pixel, axis, by));
        if (!(drop <= least_step * maximum.rounding)) break;
        if (drop > maximum.rounding) return false;
        ++equal;
      }
    }
    return equal >= 3;
  }

  IMGCACHE_INLINE void move_to(std::int64_t map, std::int64_t place, Maximum& maximum) const {
    Fit fit = fit_at(map, place, maximum.rounding);
    const std::array<int, 3> pixel = pixel_of(place);
    IMGCACHE_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      maximum.level[axis] = is_level(map, pixel, axis, maximum);
      if (maximum.level[axis]) fit.shift[axis] = static_cast<float>(along(lowest, axis) + pixel[axis]);
    }
    set_place(maximum, fit);
  }

  /// The pixels of a lattice's peaks fall short of their tops by different amounts.
  template <class Team>
  IMGCACHE_INLINE void find_rivals(Team team, std::int64_t map, Maximum& maximum) const {
    const float least = maximum.value - std::min(maximum.curvature, maximum.height / 2);
    Highest highest;
    Highest nearest;
    scan(team, map, [&](float value, std::int64_t place) {
      if (!(value > least && value < maximum.value - maximum.rounding)) return;
      const Fit fit = fit_at(map, place, maximum.rounding);
      if (!fit.is_peak || value + 2 * fit.gain < maximum.value) return;
      highest.offer(value + fit.gain, place);
      nearest.offer(-remoteness(fit.shift), place);
    });
    highest = team.reduce(highest, Highest::Combine());
    nearest = team.reduce(nearest, Highest::Combine());
    if (highest.index < 0) return;
    maximum.rivals[0] = fit_at(map, highest.index, maximum.rounding).shift;
    if (nearest.index != highest.index)
      maximum.rivals[1] = fit_at(map, nearest.index, maximum.rounding).shift;
  }
};

}  // namespace

void find_maxima(const Executor& executor, const float* maps, Shape shape, std::int64_t count,
                 const Window& window, Maximum* maxima) {
  const auto limit = static_cast<int>(std::min(window.max_shift.value_or(longest_axis), longest_axis));
  const Int3 n = to_int3(shape);
  const auto lowest = [&](int length) { return -std::min(limit, length / 2); };
  const auto extent = [&](int length) { return std::min(limit, (length - 1) / 2) - lowest(length) + 1; };
  const Int3 low{lowest(n.x), lowest(n.y), lowest(n.z)};
  const Int3 roll{-low.x - window.origin.x, -low.y - window.origin.y, -low.z - window.origin.z};
  const FindMaximum find{
      {{maps, n}, roll}, low, {extent(n.x), extent(n.y), extent(n.z)}, static_cast<float>(limit), maxima};
  const auto group = static_cast<int>(std::clamp<std::int64_t>(count / 4096, 1, 32));
  const std::int64_t pixels = find.extent.size();
  const auto run = [&]<int Size>(std::integral_constant<int, Size> /*team*/) {
    for_each_team<Size>(executor, count, pixels, find);
    for_each_team<Size>(executor, divide_up(count, group), pixels,
                        SettleMaxima{find, window.rivals_above, count, group});
  };
  if (pixels <= 512) return run(std::integral_constant<int, 32>());
  if (pixels <= 8192) return run(std::integral_constant<int, 128>());
  run(std::integral_constant<int, 512>());
}

}  // namespace imgcache::detail
