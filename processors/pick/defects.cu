#include <cmath>
#include <span>

#include "pick/defects.hpp"
#include "pick/grid.hpp"
#include "pick/planes.cuh"

namespace imgcache::detail {
namespace {

constexpr int widest_defect = 3;

/// Compares each pixel with eight that are `reach` away.
struct MendSpike {
  int reach;
  float room;  ///< how far beyond them it may be, in their ranges

  IMGCACHE_PORTABLE float operator()(Site site, Plane image) const {
    const int left = site.x >= reach ? site.x - reach : std::min(site.x + reach, image.nx - 1);
    const int right = site.x + reach < image.nx ? site.x + reach : left;
    const int up = site.y >= reach ? site.y - reach : std::min(site.y + reach, image.ny - 1);
    const int down = site.y + reach < image.ny ? site.y + reach : up;
    const float around[] = {image(left, up),      image(site.x, up), image(right, up),    image(left, site.y),
                            image(right, site.y), image(left, down), image(site.x, down), image(right, down)};
    float low = around[0];
    float high = around[0];
    for (const float other : around) low = std::min(low, other), high = std::max(high, other);
    const float value = image(site.x, site.y);
    const float allowed = room * (high - low);
    // Single counts among zeros are no spikes.
    const bool spike =
        (low != 0 || high != 0) && (value > high + allowed || value < low - allowed) && std::isfinite(value);
    return spike ? (low + high) / 2 : value;
  }
};

/// For each row and then each column: the share of its pixels that are above the lines to both sides, less
/// the share below both. Noise gives 0, with a deviation of 0.1.
struct LineBias {
  static constexpr int probes = 64;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, int item, float* to, Plane image) const {
    const bool is_row = item < image.ny;
    const int line = is_row ? item : item - image.ny;
    const int length = is_row ? image.nx : image.ny;
    float sum = 0;
    for (int i = team.rank(); i < probes; i += Team::size) {
      const int at = static_cast<int>(std::int64_t{length - 1} * i / probes);
      const float value = is_row ? image(at, line) : image(line, at);
      for (int side = -widest_defect; side <= widest_defect; side += 2 * widest_defect) {
        const float other = is_row ? image.nearest(at, line + side) : image.nearest(line + side, at);
        sum += value > other ? 0.5F : value < other ? -0.5F : 0;
      }
    }
    sum = team.reduce(sum, Plus());
    if (team.rank() == 0) to[item] = sum / probes;
  }
};

/// `sources` has the line that stands for each row, and then for each column.
struct ReplaceLines {
  IMGCACHE_PORTABLE float operator()(Site site, Plane image, Plane sources) const {
    return image(static_cast<int>(sources(image.ny + site.x, 0)), static_cast<int>(sources(site.y, 0)));
  }
};

bool is_faulty_line(float bias) { return std::abs(bias) > 0.7F; }

/// Turns each line's bias into the number of the last sound line. The first is sound, as one of its
/// sides is itself.
void choose_sound_lines(std::span<float> lines) {
  for (std::size_t i = 0; i < lines.size(); ++i)
    lines[i] = is_faulty_line(lines[i]) ? lines[i - 1] : static_cast<float>(i);
}

Image without_faulty_lines(Context& context, const Image& image) {
  const Shape shape = image.shape();
  const Image biases = plane_by_teams(context, {shape.ny + shape.nx}, LineBias::probes, LineBias(), image);
  Grid<float> lines = to_grids(context, biases).front();
  if (std::ranges::none_of(lines.values, is_faulty_line)) return image;
  choose_sound_lines(std::span(lines.values).first(shape.ny));
  choose_sound_lines(std::span(lines.values).last(shape.nx));
  return plane_of(context, shape, ReplaceLines(), image, to_image(context, lines));
}

}  // namespace

Image without_spikes(Context& context, const Image& image) {
  return plane_of(context, image.shape(), MendSpike{1, 4}, image);
}

Image without_defects(Context& context, const Image& image) {
  return plane_of(context, image.shape(), MendSpike{widest_defect, 2}, without_faulty_lines(context, image));
}

}  // namespace imgcache::detail
