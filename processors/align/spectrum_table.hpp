#pragma once

#include "common/turns.hpp"

namespace imgcache::detail {

/// A spectrum's derivatives along each axis, for a step of one node.
struct alignas(16) Slope {
  Complex x;
  Complex y;
};

/// The half spectra of references that were padded to twice their box, so that they can be read at any
/// frequency. Rows run from -reach to reach, and columns from 0 to reach.
struct SpectrumTable {
  const Complex* values;
  const Slope* slopes;
  int padded;  ///< the nodes in one cycle a pixel
  int reach;

  constexpr int width() const { return reach + 1; }
  constexpr int height() const { return 2 * reach + 1; }
  constexpr std::int64_t size() const { return std::int64_t{width()} * height(); }
  constexpr SpectrumTable of(std::int64_t reference) const {
    return {values + reference * size(), slopes + reference * size(), padded, reach};
  }

  struct Sample {
    Complex value;
    Complex turning;  ///< the derivative by the frequency's angle
  };

  /// At a frequency in nodes. Each node adds half of what its slope predicts, which cancels the second-order
  /// error of bilinear interpolation.
  IMGCACHE_INLINE Sample at(float x, float y) const {
    const float side = x < 0 ? -1.0F : 1.0F;
    x *= side;
    y *= side;
    const float lowered = y + static_cast<float>(reach);
    const int column = static_cast<int>(x);
    const int row = static_cast<int>(lowered);
    const float u = x - static_cast<float>(column);
    const float v = lowered - static_cast<float>(row);
    Complex value{0, 0};
    Slope slope{{0, 0}, {0, 0}};
    const auto add = [&](int node, float weight, float dx, float dy) {
      const Slope own = slopes[node];
      const Slope share{own.x * weight, own.y * weight};
      value = value + values[node] * weight + share.x * (dx / 2) + share.y * (dy / 2);
      slope = {slope.x + share.x, slope.y + share.y};
    };
    const int first = row * width() + column;
    add(first, (1 - u) * (1 - v), u, v);
    add(first + 1, u * (1 - v), u - 1, v);
    add(first + width(), (1 - u) * v, u, v - 1);
    add(first + width() + 1, u * v, u - 1, v - 1);
    const Complex turning = slope.y * x - slope.x * y;
    return {{value.re, side * value.im}, {turning.re, side * turning.im}};
  }
};

}  // namespace imgcache::detail
