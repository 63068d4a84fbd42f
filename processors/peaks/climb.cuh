#pragma once

// Newton's method, from a map's largest pixel to the top of its peak. Every member of a team takes the same
// steps, and they share only the evaluation of the surface.

#include "peaks/surface.cuh"

namespace imgcache::detail {

/// The shifts that a climb may reach.
struct Bounds {
  Vector low;
  Vector high;

  /// An axis that the limit does not cut is circular, and has no ends.
  static Bounds within(Shape shape, std::optional<std::int64_t> max_shift) {
    const auto reach = [&](std::int64_t length) {
      const std::int64_t limit = std::min(max_shift.value_or(length), length);
      return static_cast<float>(length == 1 ? 0 : 2 * limit >= length ? length : limit);
    };
    const Vector high{reach(shape.nx), reach(shape.ny), reach(shape.nz)};
    return {{-high[0], -high[1], -high[2]}, high};
  }

  /// Where a step ends, or leaves the bounds.
  IMGCACHE_INLINE Vector walk(const Vector& from, const Vector& step) const {
    Vector to;
    Vector shares;
    IMGCACHE_UNROLL
    for (int i = 0; i < 3; ++i) {
      to[i] = step[i] > 0 ? high[i] : low[i];
      shares[i] = step[i] == 0 ? INFINITY : (to[i] - from[i]) / step[i];
    }
    const float share = std::min(std::min(1.0F, shares[0]), std::min(shares[1], shares[2]));
    IMGCACHE_UNROLL
    for (int i = 0; i < 3; ++i) {
      if (shares[i] > share) to[i] = std::min(std::max(from[i] + share * step[i], low[i]), high[i]);
    }
    return to;
  }
};

/// The directions of a surface's least and greatest curvature, by Jacobi's rotations.
struct PrincipalAxes {
  std::array<Vector, 3> bends;  ///< diagonal in the end
  std::array<Vector, 3> directions{Vector{1, 0, 0}, Vector{0, 1, 0}, Vector{0, 0, 1}};

  IMGCACHE_INLINE explicit PrincipalAxes(const std::array<Vector, 3>& second_derivatives)
      : bends(second_derivatives) {
    for (int sweep = 0; sweep < 5 && (bends[0][1] != 0 || bends[0][2] != 0 || bends[1][2] != 0); ++sweep) {
      rotate(0, 1, 2);
      rotate(0, 2, 1);
      rotate(1, 2, 0);
    }
  }

  IMGCACHE_INLINE void rotate(int p, int q, int other) {
    if (bends[p][q] == 0) return;
    const float cotangent = (bends[q][q] - bends[p][p]) / (2 * bends[p][q]);
    const float tan =
        std::copysign(1.0F, cotangent) / (std::abs(cotangent) + std::sqrt(cotangent * cotangent + 1));
    const float cos = 1 / std::sqrt(tan * tan + 1);
    const auto turn = [&](float& a, float& b) {
      const float first = cos * (a - tan * b);
      b = cos * (b + tan * a);
      a = first;
    };
    bends[p][p] -= tan * bends[p][q];
    bends[q][q] += tan * bends[p][q];
    bends[p][q] = bends[q][p] = 0;
    turn(bends[other][p], bends[other][q]);
    bends[p][other] = bends[other][p];
    bends[q][other] = bends[other][q];
    IMGCACHE_UNROLL
    for (int i = 0; i < 3; ++i) turn(directions[p][i], directions[q][i]);
  }
};

struct NewtonStep {
  Vector uphill{};
  Vector inwards{};  ///< to the least shift, along the directions in which the surface is flat
};

/// Newton's step along the axes that are not `held`, of at most `reach` in each principal direction. Slopes
/// and curvatures up to `noise` count as none.
IMGCACHE_INLINE NewtonStep newton_move(const Local& here, const Vector& at, const std::array<bool, 3>& held,
                                       float reach, float noise) {
  std::array<Vector, 3> bends;
  Vector slope;
  Vector position;
  IMGCACHE_UNROLL
  for (int i = 0; i < 3; ++i) {
    slope[i] = held[i] ? 0 : here.slope[i];
    position[i] = held[i] ? 0 : at[i];
    IMGCACHE_UNROLL
    for (int j = 0; j < 3; ++j) bends[i][j] = held[i] || held[j] ? 0 : here.second(i, j);
  }
  const PrincipalAxes axes(bends);
  NewtonStep move;
  IMGCACHE_UNROLL
  for (int i = 0; i < 3; ++i) {
    const Vector& direction = axes.directions[i];
    const float curvature = -axes.bends[i][i];
    const float rise = dot(direction, slope);
    const bool flat = std::abs(curvature) <= noise && std::abs(rise) <= noise;
    const bool rests = curvature <= noise && std::abs(rise) <= noise;
    const float uphill = rests ? 0 : rise / std::max(curvature, std::abs(rise) / reach);
    const float inwards = flat ? -dot(direction, position) : 0;
    IMGCACHE_UNROLL
    for (int j = 0; j < 3; ++j) {
      move.uphill[j] += uphill * direction[j];
      move.inwards[j] += inwards * direction[j];
    }
  }
  return move;
}

/// The same, holding each axis on which the step would leave the bounds at once.
IMGCACHE_INLINE NewtonStep bounded_move(const Local& here, const Vector& at, const Bounds& bounds,
                                        float reach, float noise) {
  std::array<bool, 3> held;
  IMGCACHE_UNROLL
  for (int i = 0; i < 3; ++i) held[i] = bounds.low[i] == bounds.high[i];
  while (true) {
    const NewtonStep move = newton_move(here, at, held, reach, noise);
    // One at a time, the steepest first, as the others may then turn back.
    int leaving = -1;
    float steepest = -INFINITY;
    IMGCACHE_UNROLL
    for (int i = 0; i < 3; ++i) {
      const float step = move.uphill[i];
      const float rise = step > 0 ? here.slope[i] : -here.slope[i];
      const bool leaves = (step > 0 && at[i] >= bounds.high[i]) || (step < 0 && at[i] <= bounds.low[i]);
      if (leaves && !held[i] && rise > steepest) leaving = i, steepest = rise;
    }
    if (leaving < 0) return move;
    IMGCACHE_UNROLL
    for (int i = 0; i < 3; ++i) held[i] = held[i] || i == leaving;
  }
}

struct Top {
  Vector shift;
  float value;  ///< NaN if the surface is not finite at the start, which is then the shift
};

/// How far the values of two equal tops may differ.
constexpr float equal_within(const Maximum& maximum) { return maximum.rounding + 1e-5F * maximum.height; }

/// `surface(shift)` gives a Local.
template <class Surface>
IMGCACHE_INLINE Top climb(const Surface& surface, const Maximum& maximum, const Vector& start,
                          const Bounds& bounds) {
  // A step this short leaves an error below 0.001, and needs no check.
  const float last_step = 0.06F / (1 + 4 * std::min(maximum.sharpness(), 1.0F));
  constexpr int most_steps = 40;
  const float noise = PeakBand::of(maximum).noise(maximum.rounding) + 4e-6F * maximum.curvature;
  Top top{start, NAN};
  Local here;
  Vector at = start;
  Vector next = start;
  float reach = 0.5F;
  bool arrived = false;
  for (int steps = 0; steps < most_steps; ++steps) {
    const Local there = surface(next);
    const bool finite = std::isfinite(there.value + dot(there.slope, there.bend) * 0);
    if (arrived)
      return finite && there.value >= top.value - equal_within(maximum) ? Top{next, top.value} : top;
    const float length = distance(at, next);
    if (finite && (steps == 0 || there.value >= here.value - equal_within(maximum))) {
      here = there;
      at = next;
      top = {at, here.value};
      reach = std::max(reach, 2 * length);
    } else {
      reach = length / 4;
      if (reach < last_step / 8) break;
    }
    const NewtonStep move = bounded_move(here, at, bounds, reach, noise);
    next = bounds.walk(at, move.uphill);
    const float wanted = std::sqrt(dot(move.uphill, move.uphill));
    const bool cut_short = distance(at, next) < wanted - 5e-4F;
    if (wanted >= last_step || reach < last_step || cut_short) continue;
    top = {next, here.moved(at, next).value};
    next = bounds.walk(next, move.inwards);
    if (distance(next, top.shift) < 1e-4F) break;
    arrived = true;
  }
  return top;
}

/// The least of the shifts that are the same in a circular map. Half its length counts as negative.
IMGCACHE_INLINE Vector least_alias(Vector shift, Int3 shape) {
  IMGCACHE_UNROLL
  for (int i = 0; i < 3; ++i) {
    const auto length = static_cast<float>(along(shape, i));
    shift[i] -= length * std::floor((shift[i] + 1e-3F) / length + 0.5F);
  }
  return shift;
}

/// As the peak of a true match is, and one of noise is not.
template <class Surface>
IMGCACHE_INLINE bool is_symmetric(const Surface& surface, const Vector& top, float height) {
  Local odd;
  for (int side = 0; side < 2; ++side) {
    const float by = side == 0 ? 1 : -1;
    Local there = surface({top[0] + 1.3F * by, top[1] + 0.9F * by, top[2] + 0.7F * by});
    there.value *= by;
    odd = odd + there;
  }
  return std::abs(odd.value) + std::sqrt(dot(odd.slope, odd.slope)) < 0.02F * height;
}

/// The top of the maximum's peak, or that of a rival which proves as high and nearer, or higher and a true
/// match.
template <class Surface>
IMGCACHE_INLINE Top climb_highest(const Surface& surface, const Maximum& maximum, Int3 shape, Bounds bounds) {
  const Vector own = maximum.shift();
  IMGCACHE_UNROLL
  for (int i = 0; i < 3; ++i) {
    if (maximum.level[i]) bounds.low[i] = bounds.high[i] = own[i];
  }
  Top best{own, NAN};
  for (int turn = 0; turn < 3; ++turn) {
    Vector start = turn == 0 ? own : turn == 1 ? maximum.rivals[0] : maximum.rivals[1];
    IMGCACHE_UNROLL
    for (int i = 0; i < 3; ++i) start[i] = std::min(std::max(start[i], bounds.low[i]), bounds.high[i]);
    if (turn > 0 && (distance(start, own) == 0 || distance(start, best.shift) < 0.5F)) continue;
    Top top = climb(surface, maximum, start, bounds);
    top.shift = least_alias(top.shift, shape);
    const bool better = std::abs(top.value - best.value) <= equal_within(maximum)
                            ? remoteness(top.shift) < remoteness(best.shift)
                            : top.value > best.value && is_symmetric(surface, top.shift, maximum.height);
    if (turn == 0 || better) best = top;
  }
  return best;
}

}  // namespace imgcache::detail
