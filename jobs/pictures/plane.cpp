#include "pictures/plane.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <optional>

#include "core/portable.hpp"

namespace imgcache::jobs {
namespace {

using detail::divide_up;

bool is_finite_pixel(float value) { return std::isfinite(value); }

/// From 0 to 1, and a half where there is no contrast.
double brightness(double value, GreyRange contrast) {
  if (contrast.high <= contrast.low) return 0.5;
  return std::clamp((value - contrast.low) / (contrast.high - contrast.low), 0.0, 1.0);
}

/// Nothing if no value is finite.
std::optional<GreyRange> extremes(std::span<const float> values) {
  std::optional<GreyRange> range;
  for (const float value : values) {
    if (!is_finite_pixel(value)) continue;
    range = range ? GreyRange{std::min<double>(range->low, value), std::max<double>(range->high, value)}
                  : GreyRange{value, value};
  }
  return range;
}

}  // namespace

Plane shrunk(const float* pixels, std::int64_t nx, std::int64_t ny, int longest) {
  const std::int64_t block = divide_up(std::max(nx, ny), std::int64_t{longest});
  Plane plane{static_cast<int>(divide_up(nx, block)), static_cast<int>(divide_up(ny, block))};
  for (std::int64_t bottom = 0; bottom < ny; bottom += block) {
    for (std::int64_t left = 0; left < nx; left += block) {
      double sum = 0;
      double count = 0;
      for (std::int64_t y = bottom; y < std::min(bottom + block, ny); ++y) {
        for (const float value : std::span(pixels + y * nx + left, std::min(block, nx - left))) {
          if (!is_finite_pixel(value)) continue;
          sum += value;
          ++count;
        }
      }
      plane.pixels.push_back(count > 0 ? static_cast<float>(sum / count)
                                       : std::numeric_limits<float>::quiet_NaN());
    }
  }
  return plane;
}

GreyRange robust_contrast(std::span<const Plane> planes) {
  constexpr std::int64_t values_for_an_outlier = 200;
  constexpr double margin = 0.25;  // keeps the shape of a peak that is no outlier
  std::vector<float> values;
  for (const Plane& plane : planes)
    std::ranges::copy_if(plane.pixels, std::back_inserter(values), is_finite_pixel);
  if (values.empty()) return {};
  const GreyRange all = extremes(values).value();
  const auto ranked = [&](std::int64_t rank) -> double {
    std::nth_element(values.begin(), values.begin() + rank, values.end());
    return values[rank];
  };
  const std::int64_t outliers = std::ssize(values) / values_for_an_outlier;
  const double low = ranked(outliers);
  const double high = ranked(std::ssize(values) - 1 - outliers);
  if (high == low) return all;
  return {std::max(all.low, low - margin * (high - low)), std::min(all.high, high + margin * (high - low))};
}

Canvas draw_plane(const Plane& plane, GreyRange contrast, int zoom) {
  constexpr int thinnest = 16;
  const int across = std::max(zoom, thinnest / plane.nx);
  const int down = std::max(zoom, thinnest / plane.ny);
  Canvas canvas(plane.nx * across, plane.ny * down, Ink::not_finite);
  for (int y = 0; y < plane.ny; ++y) {
    for (int x = 0; x < plane.nx; ++x) {
      const float value = plane.pixels[y * plane.nx + x];
      if (!is_finite_pixel(value)) continue;
      const auto grey = std::lround(brightness(value, contrast) * static_cast<int>(Ink::white));
      canvas.fill(x * across, (plane.ny - 1 - y) * down, across, down, static_cast<Ink>(grey));
    }
  }
  return canvas;
}

Canvas draw_curve(std::span<const float> row, int width, int height) {
  constexpr int margin = 3;
  Canvas canvas(width, height, Ink::black);
  const GreyRange range = extremes(row).value_or(GreyRange());
  const auto level = [&](double value) {
    return margin + static_cast<int>(std::lround((1 - brightness(value, range)) * (height - 1 - 2 * margin)));
  };
  for (int x = 0; x < width; ++x) {
    // With the next column's first value, which joins the two.
    const std::int64_t first = x * std::ssize(row) / width;
    const std::int64_t last = std::min((x + 1) * std::ssize(row) / width + 1, std::ssize(row));
    if (const auto part = extremes(row.subspan(first, last - first))) {
      canvas.fill(x, level(part->high), 1, level(part->low) - level(part->high) + 1, Ink::white);
    } else {
      canvas.fill(x, 0, 1, height, Ink::not_finite);
    }
  }
  return canvas;
}

}  // namespace imgcache::jobs
