#include "pick/template_size.hpp"

#include <fmt/core.h>

#include <cmath>
#include <imgcache/core/error.hpp>

namespace imgcache::detail {
namespace {

Grid<float> box_smoothed(const Grid<float>& pixels, int reach) {
  const auto along = [reach](const Grid<float>& from, int u, int v) {
    Grid<float> sums(from.shape());
    from.each([&](int x, int y) {
      for (int i = -reach; i <= reach; ++i) sums(x, y) += from.nearest(x + i * u, y + i * v);
    });
    return sums;
  };
  return along(along(pixels, 1, 0), 0, 1);
}

/// Of the pixels that are clearly part of the object, all but a few lie within it.
float object_radius(const Grid<float>& pixels) {
  const Grid<float> smooth = box_smoothed(pixels, std::min(pixels.nx, pixels.ny) / 32);
  const auto [low, high] = std::ranges::minmax(smooth.values);
  std::vector<float> distances;
  smooth.each([&, low = low, high = high](int x, int y) {
    // The halo of the other sign that a CTF leaves is no part of it.
    const float share = smooth(x, y) / (high >= -low ? high : low);
    const int u = x - pixels.nx / 2;
    const int v = y - pixels.ny / 2;
    if (share > 0.2F || share < -0.6F) distances.push_back(static_cast<float>(std::hypot(u, v)));
  });
  return quantile_of(std::move(distances), 0.98) + 0.5F;
}

}  // namespace

std::vector<Grid<float>> grounded_templates(const Stack& templates) {
  std::vector<Grid<float>> all;
  for (std::int64_t i = 0; i < templates.size(); ++i) {
    Grid<float>& pixels = all.emplace_back(templates.shape());
    pixels.values = templates[i].to_vector();
    if (!std::ranges::all_of(pixels.values, [](float value) { return std::isfinite(value); }))
      throw InvalidArgument(
          fmt::format("match: template {} has pixels that are not finite", templates.index(i)));
    std::vector<float> rim;
    pixels.each([&](int x, int y) {
      if (x == 0 || y == 0 || x == pixels.nx - 1 || y == pixels.ny - 1) rim.push_back(pixels(x, y));
    });
    const float ground = quantile_of(std::move(rim), 0.5);
    for (float& value : pixels.values) value -= ground;
  }
  return all;
}

bool is_blank(const Grid<float>& pixels) {
  return std::ranges::all_of(pixels.values, [](float value) { return value == 0; });
}

bool show_dark_objects(std::span<const Grid<float>> templates) {
  double cubes = 0;
  double sizes = 0;
  for (const Grid<float>& pixels : templates) {
    for (const double value : pixels.values)
      cubes += value * value * value, sizes += std::abs(value * value * value);
  }
  return cubes < -0.7 * sizes;
}

double measure_diameter(std::span<const Grid<float>> grounded) {
  std::vector<float> radii;
  for (const Grid<float>& pixels : grounded) {
    if (!is_blank(pixels)) radii.push_back(object_radius(pixels));
  }
  // Not the largest, as some classes hold only noise or neighbours.
  return 2.0 * quantile_of(std::move(radii), 0.6);
}

}  // namespace imgcache::detail
