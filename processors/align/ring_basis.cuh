#pragma once

#include "align/plan.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {

/// Writes J_m(2 pi k r) exp(-i m theta) for each frequency (k, theta) and ring r, as
/// [even, odd][slot][radius][real, imaginary][frequency], for some slots of each parity.
template <class Number>
struct RingBasis {
  const Frequency* frequencies;
  int band;
  int pitch;
  int radii;
  float radius_step;
  int first_slot;
  int slots;
  Number* to;
  int first_radius;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int radius = first_radius + site.y;
    const auto write = [&](int harmonic, Complex value) {
      const int row = ((harmonic % 2 * slots + harmonic / 2 - first_slot) * radii + radius) * 2;
      to[std::int64_t{row} * pitch + site.x] = value.re;
      to[std::int64_t{row + 1} * pitch + site.x] = value.im;
    };
    const int begin = 2 * first_slot;
    const int end = begin + 2 * slots;
    if (site.x >= band) {
      for (int harmonic = begin; harmonic < end; ++harmonic) write(harmonic, {0, 0});
      return;
    }
    const Complex at{frequencies[site.x].x, frequencies[site.x].y};
    const float x = two_pi * std::sqrt(squared(at)) * (static_cast<float>(radius) + 0.5F) * radius_step;
    const float turns = std::atan2(at.im, at.re) / two_pi;

    // Miller's recurrence: downwards from an order where J is nothing, and scaled by J0 + 2 J2 + 2 J4 + ...
    // = 1.
    const int top = static_cast<int>(x + 5 * std::cbrt(x)) + 4;
    const auto descend = [&](int last, auto visit) {
      float above = 0;
      float value = 1e-25F;
      for (int order = top; order >= last; --order) {
        visit(order, value);
        const float below = static_cast<float>(2 * order) * (1 / x) * value - above;
        above = value;
        value = below;
      }
    };
    float sum = 0;
    descend(0, [&](int order, float value) {
      sum += order == 0 ? value : order % 2 == 0 ? 2 * value : 0.0F;
    });
    for (int harmonic = std::max(top + 1, begin); harmonic < end; ++harmonic) write(harmonic, {0, 0});
    descend(begin, [&](int order, float value) {
      if (order < end) write(order, unit_turn(-turns * static_cast<float>(order)) * (value / sum));
    });
  }
};

}  // namespace imgcache::detail
