#include <cmath>
#include <span>

#include "pick/defects.hpp"
#include "pick/grid.hpp"
#include "pick/planes.cuh"

namespace imgcache::detail {
namespace {

constexpr int widest_defect = 3;

/// A step along a side, the other way if it would leave it.
IMGCACHE_INLINE int stepped(int from, int by, int length) {
  const int to = from + by >= 0 && from + by < length ? from + by : from - by;
  return std::min(std::max(to, 0), length - 1);
}

/// How far scattered pixels stand out from two that are on either side of them. Steps and slopes give 0.
struct SampleDetail {
  static constexpr int count = 4096;
  int reach;

  IMGCACHE_PORTABLE float operator()(Site site, Plane image) const {
    const auto x = static_cast<int>(std::int64_t{site.x * 2531 % count} * image.nx / count);
    const auto y = static_cast<int>(std::int64_t{site.x} * image.ny / count);
    const float before = image.nearest(x - reach, y - reach);
    const float after = image.nearest(x + reach, y + reach);
    return std::max(image(x, y) - std::max(before, after), std::min(before, after) - image(x, y));
  }
};

/// What little of the noise and of the objects' detail exceeds. Among zeros, that is a count or two.
float usual_detail(Context& context, const Image& image, int reach) {
  const Image sample = plane_of(context, {SampleDetail::count}, SampleDetail{reach}, image);
  std::vector<float> heights = to_grids(context, sample).front().values;
  std::erase_if(heights, [](float height) { return !(height > 0); });
  if (heights.empty()) return INFINITY;
  // Defects may be a hundredth of all pixels, and so far more of those that stand out.
  const double share = 1 - 0.01 * SampleDetail::count / static_cast<double>(heights.size());
  return quantile_of(std::move(heights), std::max(share, 0.5));
}

/// Compares each pixel with eight that are `Reach` away, of which `Spare` on either end may be defects too.
template <int Reach, int Spare>
struct MendSpike {
  float room;   ///< how far beyond the others it may be, in their ranges
  float least;  ///< and in any case

  IMGCACHE_PORTABLE float operator()(Site site, Plane image) const {
    const int left = stepped(site.x, -Reach, image.nx);
    const int right = stepped(site.x, Reach, image.nx);
    const int up = stepped(site.y, -Reach, image.ny);
    const int down = stepped(site.y, Reach, image.ny);
    float around[] = {image(left, up),      image(site.x, up), image(right, up),    image(left, site.y),
                      image(right, site.y), image(left, down), image(site.x, down), image(right, down)};
    const float value = image(site.x, site.y);
    int alike = 0;
    for (const float other : around) alike += std::abs(value - other) > least ? 0 : 1;
    if (alike > Spare || !std::isfinite(value)) return value;

    sort_least<7>(around);
    const float low = around[Spare];
    const float high = around[7 - Spare];
    const float allowed = std::max(room * (high - low), least);
    return value > high + allowed || value < low - allowed ? (around[3] + around[4]) / 2 : value;
  }
};

/// For each row and then each column: the share of its pixels that are above most of four lines beside it,
/// less the share below, in the quarter where that is largest. Noise gives 0, with a deviation of 0.1.
struct LineBias {
  static constexpr int probes = 64;
  static constexpr int most_parts = 4;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, int item, float* to, Plane image) const {
    const PlaneLine line(image, item);
    const int parts = std::max(std::min(line.length() / (2 * probes), int{most_parts}), 1);
    constexpr int sides[] = {-2 * widest_defect - 1, -widest_defect, widest_defect, 2 * widest_defect + 1};
    float largest = 0;
    for (int part = 0; part < parts; ++part) {
      float sum = 0;
      for (int i = team.rank(); i < probes; i += Team::size) {
        const int at = static_cast<int>(std::int64_t{line.length()} * (part * probes + i) / (parts * probes));
        const float value = line.pixel(at, line.index);
        int above = 0;
        int below = 0;
        for (const int side : sides) {
          const float other = line.pixel(at, stepped(line.index, side, line.count()));
          above += value > other ? 1 : 0;
          below += value < other ? 1 : 0;
        }
        sum += above > 2 ? 1.0F : below > 2 ? -1.0F : 0.0F;
      }
      largest = std::max(largest, std::abs(team.reduce(sum, Plus())));
    }
    if (team.rank() == 0) to[item] = largest / probes;
  }
};

/// `sources` has the line that stands for each row, and then for each column.
struct ReplaceLines {
  IMGCACHE_PORTABLE float operator()(Site site, Plane image, Plane sources) const {
    return image(static_cast<int>(sources(image.ny + site.x, 0)), static_cast<int>(sources(site.y, 0)));
  }
};

/// Turns each line's bias into the number of the line that stands for it, and tells whether any is another.
/// That lies towards the middle, as the border may be blank.
bool choose_sound_lines(std::span<float> lines) {
  const auto count = static_cast<int>(lines.size());
  bool any = false;
  for (int first = 0, end = 0; first < count; first = end) {
    while (end < count && lines[end] > 0.7F) ++end;
    const int sound = first + end < count ? end : first - 1;
    // A wider band is a ridge or a slope of the specimen.
    const bool is_faulty = end > first && end - first <= widest_defect && sound >= 0;
    end = std::max(end, first + 1);
    for (int i = first; i < end; ++i) lines[i] = static_cast<float>(is_faulty ? sound : i);
    any = any || is_faulty;
  }
  return any;
}

Image without_faulty_lines(Context& context, const Image& image) {
  const Shape shape = image.shape();
  const Image biases = plane_by_teams(context, {shape.ny + shape.nx}, LineBias::most_parts * LineBias::probes,
                                      LineBias(), image);
  Grid<float> lines = to_grids(context, biases).front();
  const bool in_rows = choose_sound_lines(std::span(lines.values).first(shape.ny));
  const bool in_columns = choose_sound_lines(std::span(lines.values).last(shape.nx));
  if (!in_rows && !in_columns) return image;
  return plane_of(context, shape, ReplaceLines(), image, to_image(context, lines));
}

}  // namespace

Image without_spikes(Context& context, const Image& image) {
  return plane_of(context, image.shape(), MendSpike<1, 0>{4, 3 * usual_detail(context, image, 1)}, image);
}

Image without_defects(Context& context, const Image& image) {
  const Image lined = without_faulty_lines(context, image);
  // A straight track passes through two of the eight.
  const MendSpike<widest_defect, 2> rule{2, 1.5F * usual_detail(context, lined, widest_defect)};
  return plane_of(context, image.shape(), rule, lined);
}

}  // namespace imgcache::detail
