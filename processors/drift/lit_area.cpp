#include "drift/lit_area.hpp"

#include "drift/sightings.hpp"

namespace imgcache::detail {

LitArea::LitArea(Shape frame, const std::vector<PixelLevel>& levels)
    : frame_(frame),
      tiles_{divide_up(frame.nx, HotPixels::tile.nx), divide_up(frame.ny, HotPixels::tile.ny)},
      uneven_((tiles_.x + 1) * (tiles_.y + 1)) {
  std::vector<double> values(levels.size());
  std::ranges::transform(levels, values.begin(), &PixelLevel::mean);
  const double usual = middle_value(values);
  for (double& value : values) value = std::abs(value - usual);
  const double spread = middle_value(values);
  if (!(usual > 10 * spread)) return;

  const double limit = std::max(0.1 * usual, 8 * spread);
  const std::int64_t pitch = tiles_.x + 1;
  for (std::int64_t y = 0; y < tiles_.y; ++y) {
    for (std::int64_t x = 0, in_row = 0; x < tiles_.x; ++x) {
      // The tiles at an edge may be a few pixels wide, and so noisy.
      const std::int64_t tile = y * tiles_.x + x;
      in_row +=
          8 * levels[tile].count > static_cast<float>(HotPixels::tile.size()) && values[tile] > limit ? 1 : 0;
      uneven_[(y + 1) * pitch + x + 1] = uneven_[y * pitch + x + 1] + in_row;
    }
  }
}

std::int64_t LitArea::uneven_in(Offset low, Offset high) const {
  const auto before = [&](std::int64_t x, std::int64_t y) {
    return uneven_[std::clamp<std::int64_t>(y, 0, tiles_.y) * (tiles_.x + 1) +
                   std::clamp<std::int64_t>(x, 0, tiles_.x)];
  };
  // The edge may reach a little into the next tiles.
  constexpr Offset margin{1, 2};
  return before(high.x + margin.x, high.y + margin.y) - before(low.x - margin.x, high.y + margin.y) -
         before(high.x + margin.x, low.y - margin.y) + before(low.x - margin.x, low.y - margin.y);
}

bool LitArea::holds(const FrameRegion& region, int halvings) const {
  const std::int64_t scale = std::int64_t{1} << halvings;
  const auto [x, y, z] = region.corner;
  constexpr Shape tile = HotPixels::tile;
  return uneven_in({x * scale / tile.nx, y * scale / tile.ny},
                   {divide_up((x + region.shape.nx) * scale, tile.nx),
                    divide_up((y + region.shape.ny) * scale, tile.ny)}) == 0;
}

FrameRegion LitArea::rectangle(int halvings) const {
  // For each band of rows, the longest run of columns that is lit.
  constexpr Shape tile = HotPixels::tile;
  const std::int64_t step = divide_up(tiles_.y, 32);
  const FrameRegion whole{{}, {frame_.nx >> halvings, frame_.ny >> halvings}};
  FrameRegion best{{}, {0, 0}};
  for (std::int64_t top = 0; top < tiles_.y && uneven_.back() > 0; top += step) {
    for (std::int64_t bottom = top + step; bottom < tiles_.y + step; bottom += step) {
      for (std::int64_t left = 0, right = 1; right <= tiles_.x; ++right) {
        if (uneven_in({left, top}, {right, bottom}) > 0) left = right;
        const Offset corner{left * tile.nx >> halvings, top * tile.ny >> halvings};
        const Shape size{std::min(right * tile.nx >> halvings, whole.shape.nx) - corner.x,
                         std::min(bottom * tile.ny >> halvings, whole.shape.ny) - corner.y};
        if (std::min(size.nx, size.ny) >= 64 && size.size() > best.shape.size()) best = {corner, size};
      }
    }
  }
  return 10 * best.shape.size() >= whole.shape.size() ? best : whole;
}

}  // namespace imgcache::detail
