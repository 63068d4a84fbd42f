#include "pick/skewed_noise.hpp"

#include <cmath>
#include <imgcache/processors/fft.hpp>
#include <random>

namespace imgcache::detail {
namespace {

/// At a place in working pixels.
bool is_quiet(const Field& field, double x, double y) {
  const Shape shape = field.placement.shape;
  if (x < 0 || y < 0 || x >= static_cast<double>(shape.nx) || y >= static_cast<double>(shape.ny))
    return false;
  const int u = field.cell_of(x);
  const int v = field.cell_of(y);
  return field.blocked.nearest(u, v) == 0 && std::abs(field.heights.nearest(u, v)) <= field.clear_height;
}

}  // namespace

int long_tail_of(Context& context, const Field& field, double diameter) {
  const Grid<float> pixels = to_grids(context, ifft(context, field.spectrum)).front();
  const Shape shape = field.placement.shape;
  const int stride = static_cast<int>(shape.size() >> 20) + 1;
  double count = 0;
  double energy = 0;
  double squares = 0;
  double cubes = 0;
  for (int y = 1; y + 1 < shape.ny; y += stride) {
    for (int x = 1; x + 1 < shape.nx; ++x) {
      if (!is_quiet(field, x, y)) continue;
      // The neighbours take the objects away.
      const double grain =
          pixels(x, y) - (pixels(x - 1, y) + pixels(x + 1, y) + pixels(x, y - 1) + pixels(x, y + 1)) / 4;
      ++count;
      energy += pixels(x, y) * pixels(x, y);
      squares += grain * grain;
      cubes += grain * grain * grain;
    }
  }
  // Where objects outweigh the noise, the grain is that of their edges, and a scramble would be of them.
  if (2 * squares < energy || squares <= count * field.least_noise) return 0;
  const double skewness = cubes / count / std::pow(squares / count, 1.5);
  const double by_chance = 5 * std::sqrt(6 / count);
  return std::abs(skewness) < std::max(diameter / 100, by_chance) ? 0 : skewness > 0 ? 1 : -1;
}

Image scrambled_noise(Context& context, const Image& image, const Field& field) {
  Grid<float> pixels = to_grids(context, image).front();
  const Placement& at = field.placement;
  std::vector<float> quiet;
  pixels.each([&](int x, int y) {
    if (is_quiet(field, (x - at.left) / at.factor, (y - at.top) / at.factor)) quiet.push_back(pixels(x, y));
  });
  if (quiet.empty()) quiet = pixels.values;
  std::mt19937_64 random(1);
  for (float& value : pixels.values) value = quiet[random() % quiet.size()];
  Image noise = to_image(context, pixels);
  noise.header() = image.header();
  return noise;
}

}  // namespace imgcache::detail
