#pragma once

#include <imgcache/processors/gain.hpp>
#include <limits>
#include <string_view>

#include "core/portable.hpp"

namespace imgcache::detail {

/// A stored gain, read as it lies after a use.
struct GainView {
  GainView(const float* stored, Shape shape, const GainUse& use)
      : pixels(stored),
        nx(static_cast<int>(use.rotation % 2 == 0 ? shape.nx : shape.ny)),
        ny(static_cast<int>(use.rotation % 2 == 0 ? shape.ny : shape.nx)),
        transposed(use.rotation % 2 == 1),
        backwards_x((use.rotation == 1 || use.rotation == 2) != (use.flip == 2)),
        backwards_y((use.rotation >= 2) != (use.flip == 1)),
        divides(use.divides) {}

  const float* pixels;
  int nx;
  int ny;
  bool transposed;
  bool backwards_x;
  bool backwards_y;
  bool divides;

  IMGCACHE_INLINE float operator()(int x, int y) const {
    const std::int64_t column = backwards_x ? nx - 1 - x : x;
    const std::int64_t row = backwards_y ? ny - 1 - y : y;
    const float value = pixels[transposed ? column * ny + row : row * nx + column];
    return divides && value != 0 ? 1 / value : value;
  }

  Shape shape() const { return {nx, ny}; }
  bool operator==(const GainView&) const = default;
};

/// Throws InvalidArgument for a rotation or a flip that RELION does not have.
void require_gain_use(std::string_view operation, const GainUse& use);

/// Others mark defects.
constexpr bool is_sound_gain(float gain) { return gain > 0 && gain <= std::numeric_limits<float>::max(); }

}  // namespace imgcache::detail
