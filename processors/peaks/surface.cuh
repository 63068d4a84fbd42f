#pragma once

// A map between its pixels. The correlation of an image with a moved copy is symmetric about the shift, so
// any symmetric filter leaves its top in place. This one, a sinc in a Gaussian window, fades out just below
// the Nyquist frequency, where a shift cannot be told from its alias. It has a closed form in both domains,
// so a spectrum and its map give the same surface.

#include <numbers>

#include "common/turns.hpp"
#include "device/launch.cuh"
#include "peaks/maxima.hpp"

/// For a function's variable that a team shares.
#ifdef __CUDA_ARCH__
#define IMGCACHE_TEAM_SHARED __shared__
#else
#define IMGCACHE_TEAM_SHARED
#endif

namespace imgcache::detail {

IMGCACHE_INLINE float distance(const Vector& a, const Vector& b) {
  const Vector between{a[0] - b[0], a[1] - b[1], a[2] - b[2]};
  return std::sqrt(dot(between, between));
}

/// A surface's value and derivatives at one shift.
struct Local {
  float value = 0;
  Vector slope{};
  Vector bend{};   ///< xx, yy, zz
  Vector twist{};  ///< yz, xz, xy

  constexpr float second(int i, int j) const { return i == j ? bend[i] : twist[3 - i - j]; }

  IMGCACHE_INLINE Local operator+(Local other) const {
    other.value += value;
    IMGCACHE_UNROLL
    for (int i = 0; i < 3; ++i) {
      other.slope[i] += slope[i];
      other.bend[i] += bend[i];
      other.twist[i] += twist[i];
    }
    return other;
  }

  /// At another shift, if the surface is a paraboloid.
  IMGCACHE_INLINE Local moved(const Vector& from, const Vector& to) const {
    Local there = *this;
    IMGCACHE_UNROLL
    for (int i = 0; i < 3; ++i) {
      IMGCACHE_UNROLL
      for (int j = 0; j < 3; ++j) there.slope[i] += second(i, j) * (to[j] - from[j]);
      there.value += (slope[i] + there.slope[i]) / 2 * (to[i] - from[i]);
    }
    return there;
  }
};

/// A function of one axis at one place.
struct Tap {
  float value;
  float slope;
  float bend;
};

/// The filter, along each axis.
struct PeakBand {
  float width;   ///< the window's sigma, in pixels
  float cutoff;  ///< in cycles a pixel

  static constexpr float narrowest = 2;
  static constexpr float widest = 6;
  /// Where the window ends, in sigmas.
  static constexpr float extent = 4.7F;
  static constexpr int most_taps = 2 * (static_cast<int>(extent * widest) + 1) + 1;

  /// Passes a thousandth at the Nyquist frequency.
  static constexpr PeakBand below_nyquist(float width) { return {width, 0.5F - 3.1F / (two_pi * width)}; }

  /// A sharp peak needs its high frequencies. A broad one has only noise there, and a long kernel would bring
  /// it the ringing of distant steps. One that hardly stands out from the rounding errors needs them
  /// averaged.
  static constexpr PeakBand of(const Maximum& maximum) {
    const float sharpness = maximum.sharpness();
    if (sharpness < 0.2F && maximum.curvature < 50 * maximum.rounding) return {widest, 0.07F};
    return below_nyquist(std::min(std::max(8 * sharpness, float{narrowest}), float{widest}));
  }

  constexpr int radius() const { return static_cast<int>(extent * width) + 1; }
  /// What rounding errors of the pixels leave in the derivatives.
  constexpr float noise(float rounding) const { return 4 * cutoff * cutoff * rounding; }

  /// The share of a frequency that passes, by Abramowitz and Stegun's 7.1.28 for the error function.
  IMGCACHE_INLINE float gain(float frequency) const {
    const auto beyond = [&](float edge) {
      const float x = std::min(std::abs(edge) * width * (two_pi / std::numbers::sqrt2_v<float>), 5.0F);
      const float high = 0.0001520143F + x * (0.0002765672F + x * 0.0000430638F);
      float power = 1 + x * (0.0705230784F + x * (0.0422820123F + x * (0.0092705272F + x * high)));
      for (int i = 0; i < 4; ++i) power *= power;
      const float tail = 0.5F / power;
      return edge > 0 ? tail : 1 - tail;
    };
    return beyond(std::abs(frequency) - cutoff) - beyond(std::abs(frequency) + cutoff);
  }

  /// The kernel at `t` pixels from its middle. Doubles, as the quotients cancel near 0.
  IMGCACHE_INLINE Tap tap(double t) const {
    constexpr double pi = std::numbers::pi;
    const double w = 2 * pi * cutoff;
    const bool middle = std::abs(t) < 1e-4;
    const double sinc = middle ? w / pi : std::sin(w * t) / (pi * t);
    const double slope = middle ? -w * w * sinc * t / 3 : (w * std::cos(w * t) / pi - sinc) / t;
    const double bend = middle ? -w * w * sinc / 3 : -w * w * sinc - 2 * slope / t;
    const double rate = -1 / (double{width} * width);
    const double window = std::exp(rate * t * t / 2);
    return {static_cast<float>(window * sinc), static_cast<float>(window * (slope + rate * t * sinc)),
            static_cast<float>(window * (bend + 2 * rate * t * slope + (rate * t * t + 1) * rate * sinc))};
  }
};

/// The surfaces of `Maps` circular maps at a shift. `read(x, y, z)` gives their values at a whole shift, each
/// coordinate of which is from 0 up to the shape's.
template <std::size_t Maps, class Team, class Read>
IMGCACHE_INLINE std::array<Local, Maps> interpolate(Team team, const Read& read, Int3 shape, PeakBand band,
                                                    const Vector& shift) {
  IMGCACHE_TEAM_SHARED Tap taps[3][PeakBand::most_taps];
  const int radius = band.radius();
  std::array<int, 3> first;
  std::array<int, 3> count;
  IMGCACHE_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    const int length = along(shape, axis);
    const int lowest = static_cast<int>(std::rint(shift[axis])) - radius;
    first[axis] = wrap(lowest % length, length);
    count[axis] = std::min(2 * radius + 1, length);
    for (int i = team.rank(); i < count[axis]; i += Team::size) {
      Tap sum{length == 1 ? 1.0F : 0.0F, 0, 0};
      // A kernel that is longer than the map goes round it.
      for (int j = i; j <= 2 * radius && length > 1; j += length) {
        const Tap tap = band.tap(double{shift[axis]} - (lowest + j));
        sum = {sum.value + tap.value, sum.slope + tap.slope, sum.bend + tap.bend};
      }
      taps[axis][i] = sum;
    }
  }
  team.synchronize();

  std::array<Local, Maps> sums{};
  for (int line = team.rank(); line < count[1] * count[2]; line += Team::size) {
    const int row = line % count[1];
    const int slice = line / count[1];
    std::array<Tap, Maps> rows{};
    for (int i = 0; i < count[0]; ++i) {
      const std::array<float, Maps> values =
          read(wrap(first[0] + i, shape.x), wrap(first[1] + row, shape.y), wrap(first[2] + slice, shape.z));
      IMGCACHE_UNROLL
      for (std::size_t map = 0; map < Maps; ++map) {
        rows[map].value += values[map] * taps[0][i].value;
        rows[map].slope += values[map] * taps[0][i].slope;
        rows[map].bend += values[map] * taps[0][i].bend;
      }
    }
    const Tap y = taps[1][row];
    const Tap z = taps[2][slice];
    IMGCACHE_UNROLL
    for (std::size_t map = 0; map < Maps; ++map) {
      const Tap x = rows[map];
      sums[map] =
          sums[map] +
          Local{x.value * y.value * z.value,
                {x.slope * y.value * z.value, x.value * y.slope * z.value, x.value * y.value * z.slope},
                {x.bend * y.value * z.value, x.value * y.bend * z.value, x.value * y.value * z.bend},
                {x.value * y.slope * z.slope, x.slope * y.value * z.slope, x.slope * y.slope * z.value}};
    }
  }
  team.synchronize();
  IMGCACHE_UNROLL
  for (std::size_t map = 0; map < Maps; ++map) sums[map] = team.reduce(sums[map], Plus());
  return sums;
}

}  // namespace imgcache::detail
