#pragma once

// Newton's method for one candidate's angle and offset. The particle's spectrum is used as it is, and the
// reference's is read at the turned frequencies, so the noise is never smoothed and the CTF is exact.

#include "align/particle_block.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {

/// A score and its derivatives by the angle a and the offset (x, y), before normalisation.
struct ScoreSums {
  float product = 0;
  float by_a = 0, by_x = 0, by_y = 0;
  float by_ax = 0, by_ay = 0, by_xx = 0, by_xy = 0, by_yy = 0;
  float norm = 0;          ///< the reference's weighted power
  float norm_by_a = 0;     ///< half its derivative
  float turning_norm = 0;  ///< the power of the reference's derivative

  IMGCACHE_PORTABLE ScoreSums operator+(const ScoreSums& o) const {
    return {product + o.product, by_a + o.by_a,   by_x + o.by_x,           by_y + o.by_y,
            by_ax + o.by_ax,     by_ay + o.by_ay, by_xx + o.by_xx,         by_xy + o.by_xy,
            by_yy + o.by_yy,     norm + o.norm,   norm_by_a + o.norm_by_a, turning_norm + o.turning_norm};
  }
};

struct PoseStep {
  float a = 0;
  float x = 0;
  float y = 0;

  constexpr float dot(const PoseStep& other) const { return a * other.a + x * other.x + y * other.y; }
};

/// The negated second derivatives.
struct Curvature {
  float aa, ax, ay, xx, xy, yy;

  /// False unless this is the curvature of a peak.
  IMGCACHE_PORTABLE bool solve(PoseStep slope, PoseStep& step) const {
    const float x_by_a = ax / aa;
    const float y_by_a = ay / aa;
    const float second = xx - x_by_a * ax;
    const float y_by_x = (xy - y_by_a * ax) / second;
    const float third = yy - y_by_a * ay - y_by_x * y_by_x * second;
    slope.x -= x_by_a * slope.a;
    step.y = (slope.y - y_by_a * slope.a - y_by_x * slope.x) / third;
    step.x = slope.x / second - y_by_x * step.y;
    step.a = slope.a / aa - x_by_a * step.x - y_by_a * step.y;
    return aa > 0 && second > 0 && third > 0;
  }
};

struct Climb {
  const Frequency* frequencies;
  int band;
  float tolerance;
  float max_shift;
  float angle_reach;  ///< the longest step
  float shift_reach;
  float typical_frequency;

  template <class Team>
  IMGCACHE_PORTABLE ScoreSums measure(Team team, const Complex* particle, const float* weights,
                                      const SpectrumTable& reference, const Candidate& pose) const {
    const Complex turn = unit_turn(pose.angle / two_pi) * static_cast<float>(reference.padded);
    const float flip = pose.mirror != 0 ? -1.0F : 1.0F;
    ScoreSums sums;
    for (int i = team.rank(); i < band; i += Team::size) {
      const float x = frequencies[i].x;
      const float y = frequencies[i].y;
      const auto [value, turning] =
          reference.at(flip * (turn.re * x + turn.im * y), turn.re * y - turn.im * x);
      const Complex centred = particle[i] * unit_turn(x * pose.x + y * pose.y);
      const Complex product = centred * conj(value);
      const Complex turned = centred * conj(turning);
      const float weight = weights[i];
      sums = sums + ScoreSums{product.re,
                              turned.re,
                              x * product.im,
                              y * product.im,
                              x * turned.im,
                              y * turned.im,
                              x * x * product.re,
                              x * y * product.re,
                              y * y * product.re,
                              weight * squared(value),
                              weight * (value.re * turning.re + value.im * turning.im),
                              weight * squared(turning)};
    }
    sums = team.reduce(sums, Plus());
    // The factors that are the same for all frequencies. A larger angle reads the reference at a smaller one.
    const float twice = -two_pi * two_pi;
    return {sums.product,        -flip * sums.by_a,          -two_pi * sums.by_x,
            -two_pi * sums.by_y, flip * two_pi * sums.by_ax, flip * two_pi * sums.by_ay,
            twice * sums.by_xx,  twice * sums.by_xy,         twice * sums.by_yy,
            sums.norm,           -flip * sums.norm_by_a,     sums.turning_norm};
  }

  /// Newton's step, damped until it leads uphill, and not across a limit that the pose has reached.
  IMGCACHE_PORTABLE PoseStep propose(Curvature curvature, PoseStep slope, const Candidate& pose,
                                     float height) const {
    const float usual = height * two_pi * two_pi * typical_frequency * typical_frequency / 2;
    const auto held = [&](float offset, float outwards) {
      return std::abs(offset) >= max_shift && offset * outwards >= 0;
    };
    if (held(pose.x, slope.x)) slope.x = curvature.ax = curvature.xy = 0, curvature.xx = usual;
    if (held(pose.y, slope.y)) slope.y = curvature.ay = curvature.xy = 0, curvature.yy = usual;
    for (const float damping : {1e-4F, 0.25F, 1.0F, 4.0F, 64.0F}) {
      Curvature damped = curvature;
      damped.aa += damping * (curvature.aa + height);
      damped.xx += damping * usual;
      damped.yy += damping * usual;
      PoseStep step;
      if (!damped.solve(slope, step)) continue;
      // A reference that is nearly round asks for a long turn, which must not hold the shift back.
      if (std::abs(step.a) > angle_reach) {
        damped.aa *= std::abs(step.a) / angle_reach;
        damped.solve(slope, step);
      }
      const float excess = std::max(std::max(std::abs(step.a) / angle_reach, 1.0F),
                                    std::max(std::abs(step.x), std::abs(step.y)) / shift_reach);
      const auto limited = [&](float offset, float by) {
        return std::min(std::max(offset + by / excess, -max_shift), max_shift) - offset;
      };
      return {step.a / excess, limited(pose.x, step.x), limited(pose.y, step.y)};
    }
    return {};
  }

  /// Every member of the team gets the same result.
  template <class Team>
  IMGCACHE_PORTABLE Candidate operator()(Team team, const Complex* particle, const float* weights,
                                         const SpectrumTable& reference, Candidate best) const {
    constexpr int most_steps = 10;
    best.value = dropped;
    PoseStep step;
    float former_slope = 0;
    for (int i = 0; i < most_steps; ++i) {
      Candidate pose{best.reference, best.mirror, best.angle + step.a, best.x + step.x, best.y + step.y, 0};
      const ScoreSums sums = measure(team, particle, weights, reference, pose);
      if (!(sums.norm > 0)) break;
      pose.value = sums.product / std::sqrt(sums.norm);
      // Interpolation makes the value, unlike its slope, ripple a little with the angle.
      constexpr float ripple = 2e-3F;
      if (pose.value < best.value - ripple * std::abs(best.value)) {
        step = {step.a / 2, step.x / 2, step.y / 2};
        continue;
      }
      best = pose;

      // The curvature along the angle is first the reference's own, and then that of the last step.
      const float height = std::abs(sums.product);
      const PoseStep slope{sums.by_a - sums.product * sums.norm_by_a / sums.norm, sums.by_x, sums.by_y};
      Curvature curvature{height * sums.turning_norm / sums.norm,
                          -sums.by_ax,
                          -sums.by_ay,
                          -sums.by_xx,
                          -sums.by_xy,
                          -sums.by_yy};
      if (curvature.aa * step.a * step.a >
              0.05F * (curvature.xx * step.x * step.x + curvature.yy * step.y * step.y) &&
          step.a != 0) {
        const float seen = (former_slope - slope.a - curvature.ax * step.x - curvature.ay * step.y) / step.a;
        curvature.aa = std::min(std::max(seen, curvature.aa / 3), 3 * curvature.aa);
      }
      former_slope = slope.a;
      step = propose(curvature, slope, pose, height);
      const float gain = slope.dot(step) / 2;
      if (std::abs(gain) <= tolerance * height) {
        return {best.reference,  best.mirror,     best.angle + step.a,
                best.x + step.x, best.y + step.y, best.value + gain / std::sqrt(sums.norm)};
      }
    }
    return best;
  }
};

}  // namespace imgcache::detail
