#include "drift/field_stop.hpp"

#include <imgcache/processors/clip.hpp>

#include "drift/frame_matcher.hpp"

namespace imgcache::detail {
namespace {

/// The deviation of the difference of two paths, over the frames that were found in both.
double path_difference(const Sightings& a, const Sightings& b) {
  std::vector<Point> differences;
  Point sum{};
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i].found() && b[i].found()) sum = sum + differences.emplace_back(a[i].at - b[i].at);
  }
  if (2 * std::ssize(differences) <= count_found(b)) return NAN;
  const auto count = static_cast<double>(differences.size());
  double squares = 0;
  for (const Point& difference : differences)
    squares += std::pow(separation(difference, sum * (1 / count)), 2);
  return std::sqrt(squares / count);
}

}  // namespace

std::optional<FrameRegion> moving_middle(Context& context, const Series& series) {
  constexpr std::int64_t least_side = 96;
  const Shape shape = series.frames.images.shape();
  const auto [low, high] = position_range(series.sightings);
  if (std::min(shape.nx, shape.ny) < least_side || separation(low, high) > 1) return std::nullopt;

  const Shape quarter{shape.nx * 3 / 10, shape.ny * 3 / 10, shape.nz};
  const FrameRegion middle{{shape.nx / 2 - quarter.nx, shape.ny / 2 - quarter.ny},
                           {2 * quarter.nx, 2 * quarter.ny, shape.nz}};
  const FrameMatcher matcher(context, quarter);
  std::vector<Sightings> moving;
  for (int i = 0; i < 4 && i - std::ssize(moving) < 2; ++i) {
    const Offset corner{middle.corner.x + i % 2 * quarter.nx, middle.corner.y + i / 2 * quarter.ny};
    double unit = 0;
    Series part(context, clip(context, series.frames.images, quarter, corner), unit);
    matcher.search_among(part);
    if (path_difference(part.sightings, series.sightings) > 0.3) moving.push_back(std::move(part.sightings));
  }
  for (const Sightings& path : moving) {
    const double motion = path_difference(path, series.sightings);
    const auto agrees = [&](const Sightings& other) { return path_difference(path, other) < motion / 3; };
    if (std::ranges::count_if(moving, agrees) >= 3) return middle;
  }
  return std::nullopt;
}

}  // namespace imgcache::detail
