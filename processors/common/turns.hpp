#pragma once

#include <cmath>
#include <numbers>

#include "core/portable.hpp"

namespace imgcache::detail {

constexpr float two_pi = 2 * std::numbers::pi_v<float>;

/// exp(2 pi i turns), to 1e-6, at a small part of the cost of std::sin and std::cos.
IMGCACHE_INLINE Complex unit_turn(float turns) {
#ifdef __CUDA_ARCH__
  Complex result;
  __sincosf(two_pi * (turns - rintf(turns)), &result.im, &result.re);
  return result;
#else
  // The series at half the angle, which is within a quarter turn, and then a square.
  constexpr float rounder = 12582912;  // 1.5 * 2^23: the sum has no fraction
  const float x = two_pi / 2 * (turns - ((turns + rounder) - rounder));
  const float xx = x * x;
  float sin = 1;
  float cos = 1;
  for (const float order : {10.0F, 8.0F, 6.0F, 4.0F, 2.0F}) {
    sin = 1 - sin * (xx * (1 / (order * (order + 1))));
    cos = 1 - cos * (xx * (1 / (order * (order - 1))));
  }
  sin *= x;
  return {(cos - sin) * (cos + sin), 2 * sin * cos};
#endif
}

/// For many turns, whose fraction a float would round.
IMGCACHE_INLINE Complex unit_turn(double turns) {
  return unit_turn(static_cast<float>(turns - std::rint(turns)));
}

constexpr float squared(Complex value) { return value.re * value.re + value.im * value.im; }

/// An index along a periodic axis as its distance from 0, from -length / 2 up.
constexpr int signed_index(int index, int length) { return 2 * index < length ? index : index - length; }

}  // namespace imgcache::detail
