#pragma once

#include <cstdint>
#include <cstring>

#include "common/turns.hpp"

namespace imgcache::detail {

/// A complex number in one word: the upper halves of two floats, which keep 8 bits of each.
class ShortComplex {
 public:
  ShortComplex() = default;
  IMGCACHE_INLINE explicit ShortComplex(Complex value) : bits_(rounded(value.re) << 16 | rounded(value.im)) {}

  IMGCACHE_INLINE Complex get() const { return {as_float(bits_ & 0xFFFF0000U), as_float(bits_ << 16)}; }

 private:
  static IMGCACHE_INLINE std::uint32_t rounded(float value) {
    std::uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return (bits + 0x8000U) >> 16;
  }
  static IMGCACHE_INLINE float as_float(std::uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
  }

  std::uint32_t bits_;
};

/// A spectrum's value, and its derivatives along each axis for a step of one node. Reading nodes is most of
/// the refinement's time, so each is one load. The derivatives lose less by that than by interpolation.
struct alignas(16) SpectrumNode {
  Complex value;
  ShortComplex by_x;
  ShortComplex by_y;
};

/// The half spectra of references that were padded to twice their box, so that they can be read at any
/// frequency. Rows run from -reach to reach, and columns from 0 to reach.
struct SpectrumTable {
  const SpectrumNode* nodes;
  int padded;  ///< the nodes in one cycle a pixel
  int reach;

  constexpr int width() const { return reach + 1; }
  constexpr int height() const { return 2 * reach + 1; }
  constexpr std::int64_t size() const { return std::int64_t{width()} * height(); }
  constexpr SpectrumTable of(std::int64_t reference) const {
    return {nodes + reference * size(), padded, reach};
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
    Complex by_x{0, 0};
    Complex by_y{0, 0};
    const auto add = [&](int index, float weight, float dx, float dy) {
      const SpectrumNode node = nodes[index];
      const Complex along_x = node.by_x.get();
      const Complex along_y = node.by_y.get();
      value = value + (node.value + along_x * (dx / 2) + along_y * (dy / 2)) * weight;
      by_x = by_x + along_x * weight;
      by_y = by_y + along_y * weight;
    };
    const int first = row * width() + column;
    add(first, (1 - u) * (1 - v), u, v);
    add(first + 1, u * (1 - v), u - 1, v);
    add(first + width(), (1 - u) * v, u, v - 1);
    add(first + width() + 1, u * v, u - 1, v - 1);
    const Complex turning = by_y * x - by_x * y;
    return {{value.re, side * value.im}, {turning.re, side * turning.im}};
  }
};

}  // namespace imgcache::detail
