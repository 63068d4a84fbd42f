#include <cmath>
#include <initializer_list>

#include "common/turns.hpp"
#include "pick/grid.hpp"
#include "pick/planes.cuh"
#include "pick/reduce.hpp"

namespace imgcache::detail {
namespace {

struct LineSums {
  float along;
  float across;
  float changes;

  IMGCACHE_INLINE LineSums operator+(const LineSums& other) const {
    return {along + other.along, across + other.across, changes + other.changes};
  }
};

/// For each row and then each column: 0 if it is flat or all but repeats the next, or else the share of its
/// pixels that differ from their neighbours.
struct LineChanges {
  static constexpr int probes = 64;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, int item, float* to, Plane image) const {
    const PlaneLine line(image, item);
    const int inner = 2 * line.index < line.count() ? line.index + 1 : line.index - 1;
    LineSums sums{0, 0, 0};
    for (int i = team.rank(); i < probes; i += Team::size) {
      const int at = static_cast<int>(std::int64_t{line.length() - 1} * i / probes);
      const float value = line.pixel(at, line.index);
      const float along = std::abs(value - line.pixel(at + 1, line.index));
      const float across = std::abs(value - line.pixel(at, inner));
      // As shares, so that one step, such as that of another border, does not decide.
      const float both = along + across > 0 ? along + across : 1;
      sums = sums + LineSums{along / both, across / both, along != 0 && across != 0 ? 1.0F : 0.0F};
    }
    sums = team.reduce(sums, Plus());
    if (team.rank() == 0) to[item] = sums.across < 0.3F * sums.along ? 0 : sums.changes / probes;
  }
};

/// How many lines at the start are dead. There are none in an image without noise, whose flat parts are its
/// background: there the first line that changes does so in few places.
template <class Iterator>
std::int64_t dead_lines(const Iterator& first, const Iterator& last) {
  const auto live = std::find_if(first, last, [](float share) { return share > 0; });
  return last - live > std::max<std::int64_t>((last - first) / 4, 8) && live[1] > 0.4F ? live - first : 0;
}

/// One axis of the resampling.
struct SincAxis {
  static constexpr int lobes = 4;

  SincAxis(double first, double by)
      : start(first),
        factor(by),
        width(static_cast<float>(std::max(by, 1.0))),
        taps(static_cast<int>(std::ceil(2 * lobes * width))) {}

  double start;
  double factor;
  float width;
  int taps;

  IMGCACHE_INLINE float weight(double distance) const {
    const float t = static_cast<float>(distance) / width;
    if (std::abs(t) >= lobes) return 0;
    if (std::abs(t) < 0.01F) return 1;
    return lobes * unit_turn(t / 2).im * unit_turn(t / (2 * lobes)).im / (two_pi * two_pi / 4 * t * t);
  }

  /// A column of the table for each result: its first source, and then the weights.
  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, int item, float* to, int count) const {
    const double centre = start + item * factor;
    const double first = std::floor(centre - lobes * width) + 1;
    float sum = 0;
    for (int i = team.rank(); i < taps; i += Team::size) sum += weight(first + i - centre);
    sum = team.reduce(sum, Plus());
    for (int i = team.rank(); i < taps; i += Team::size)
      to[std::int64_t{i + 1} * count + item] = weight(first + i - centre) / sum;
    if (team.rank() == 0) to[item] = static_cast<float>(first);
  }
};

struct SincTable {
  SincAxis axis;
  int count;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, int item, float* to) const {
    axis(team, item, to, count);
  }
};

template <bool AlongX>
struct SincPass {
  int taps;
  int low;  ///< the sources that may be read
  int high;

  IMGCACHE_PORTABLE float operator()(Site site, Plane image, Plane table) const {
    const int result = AlongX ? site.x : site.y;
    const int first = static_cast<int>(table(result, 0));
    const auto source = [&](int tap) {
      const int at = std::min(std::max(first + tap, low), high);
      return AlongX ? image(at, site.y) : image(site.x, at);
    };
    // About the middle one, so that what is flat stays exactly so.
    const float pivot = source(taps / 2);
    float sum = 0;
    for (int i = 0; i < taps; ++i) sum += table(result, 0, i + 1) * (source(i) - pivot);
    return pivot + sum;
  }
};

template <bool AlongX>
Image sinc_pass(Context& context, const Image& image, double start, double factor, std::int64_t count) {
  const SincAxis axis(start, factor);
  const Image table =
      plane_by_teams(context, {count, 1, axis.taps + 1}, axis.taps, SincTable{axis, static_cast<int>(count)});
  const Shape from = image.shape();
  const auto within = [&](double at) {
    return static_cast<int>(std::clamp<std::int64_t>(std::llround(at), 0, (AlongX ? from.nx : from.ny) - 1));
  };
  const double margin = (factor - 1) / 2;
  const SincPass<AlongX> pass{axis.taps, within(start - margin),
                              within(start + static_cast<double>(count - 1) * factor + margin)};
  return plane_of(context, AlongX ? Shape{count, from.ny} : Shape{from.nx, count}, pass, image, table);
}

struct ShiftedPlane {
  int left;
  int top;
  IMGCACHE_PORTABLE float operator()(Site site, Plane image) const {
    return image.nearest(left + site.x, top + site.y);
  }
};

struct Unplace {
  float left;
  float top;
  float scale;
  IMGCACHE_PORTABLE float operator()(Site site, Plane image) const {
    return image.between((static_cast<float>(site.x) - left) * scale,
                         (static_cast<float>(site.y) - top) * scale);
  }
};

}  // namespace

Placement live_placement(Context& context, const Image& image, double factor) {
  const Shape shape = image.shape();
  const Image lines =
      plane_by_teams(context, {shape.ny + shape.nx}, LineChanges::probes, LineChanges(), image);
  const std::vector<float> changes = to_grids(context, lines).front().values;
  const auto live = [&](std::int64_t offset, std::int64_t length) {
    const std::span part(&changes[offset], length);
    const std::int64_t first = dead_lines(part.begin(), part.end());
    const auto kept = static_cast<double>(length - first - dead_lines(part.rbegin(), part.rend()));
    const double count = std::max(std::floor(kept / factor), 1.0);
    return std::pair(static_cast<double>(first) + (kept - 1 - (count - 1) * factor) / 2,
                     static_cast<std::int64_t>(count));
  };
  const auto [top, ny] = live(0, shape.ny);
  const auto [left, nx] = live(shape.ny, shape.nx);
  return {{nx, ny}, factor, left, top};
}

Image placed(Context& context, const Image& image, const Placement& placement) {
  const auto [shape, factor, left, top] = placement;
  if (factor == 1 && left == std::floor(left) && top == std::floor(top))
    return plane_of(context, shape, ShiftedPlane{static_cast<int>(left), static_cast<int>(top)}, image);
  // Along y first, whose reads of the large image are side by side.
  return sinc_pass<true>(context, sinc_pass<false>(context, image, top, factor, shape.ny), left, factor,
                         shape.nx);
}

Image unplaced(Context& context, const Image& image, const Placement& placement, Shape original) {
  const Unplace rule{static_cast<float>(placement.left), static_cast<float>(placement.top),
                     static_cast<float>(1 / placement.factor)};
  return plane_of(context, original, rule, image);
}

}  // namespace imgcache::detail
