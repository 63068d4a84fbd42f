#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "drift/groups.hpp"

// What the kernels that resample frames share.

namespace imgcache::detail {

/// A windowed sinc that gives the value `fraction` of a pixel after tap Taps / 2 - 1. It passes the
/// frequencies up to 1 / `scale` of the highest.
template <int Taps>
std::array<float, Taps> sinc_taps(double fraction, double scale = 1) {
  constexpr double reach = Taps / 2.0;
  const double shared_sine = std::sin(std::numbers::pi * fraction);  // it serves all taps of a shift
  std::array<double, Taps> values{};
  double sum = 0;
  for (int tap = 0; tap < Taps; ++tap) {
    const double distance = tap - (reach - 1) - fraction;
    const double angle = std::numbers::pi * distance / scale;
    const double window = 1 - distance * distance / (reach * reach);
    const double sine = scale == 1 ? (tap % 2 == Taps / 2 % 2 ? shared_sine : -shared_sine) : std::sin(angle);
    sum += values[tap] = (angle == 0 ? 1 : sine / angle) * window * window;
  }
  std::array<float, Taps> taps{};
  for (int tap = 0; tap < Taps; ++tap) taps[tap] = static_cast<float>(values[tap] / sum);
  return taps;
}

template <class T>
struct alignas(4 * sizeof(T)) FourPixels {
  T of[4];
};

/// The region of the frames that a result covers.
struct FrameRegion {
  Offset corner;
  Shape shape;
};

/// Rounds and clamps to an integer type.
template <class T>
IMGCACHE_INLINE T stored_as(float value) {
  if constexpr (std::is_integral_v<T>) {
    constexpr float rounder = 12582912;  // 1.5 * 2^23: the sum's low bits are the nearest integer
    constexpr float lowest = std::numeric_limits<T>::min();
    constexpr float highest = std::numeric_limits<T>::max();
    return static_cast<T>(
        std::bit_cast<std::int32_t>(std::fmin(std::fmax(value, lowest), highest) + rounder));
  } else {
    return value;
  }
}

/// Calls `body` with a frame's result, in a type.
template <class Body>
IMGCACHE_INLINE void with_result(const FrameSlot& slot, PixelType type, const Body& body) {
  with_pixels({slot.to, nullptr, type}, [&](const auto* pixels) IMGCACHE_FUSED {
    body(const_cast<std::remove_cvref_t<decltype(*pixels)>*>(pixels));
  });
}

constexpr int within_edges(int index, int length) {
  return index < 0 ? 0 : index < length ? index : length - 1;
}

}  // namespace imgcache::detail
