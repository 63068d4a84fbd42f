// Each round tries a step to either side along every axis, and goes to the top of the parabolas. Then the
// steps shrink.

#include "search/climb.hpp"

namespace imgcache::detail {
namespace {

/// Tilts about the view's y or x, turns in the plane, or changes the defocus.
MapPose moved(MapPose pose, int axis, float by) {
  ViewAxes& view = pose.view;
  if (axis == 3) {
    pose.defocus += by;
  } else if (axis == 2) {
    view = turned_in_plane(view, unit_turn(by / 360));
  } else {
    const Complex turn = unit_turn(by / 360);
    const Vector3 along = direction_along(view);
    std::array<float, 3>& tilted = axis == 0 ? view.x : view.y;
    for (std::size_t i = 0; i < 3; ++i)
      tilted[i] = turn.re * tilted[i] + turn.im * static_cast<float>(along[i]);
  }
  return pose;
}

/// The top of the parabola through three scores, up to a step from the middle one.
struct Ascent {
  Ascent(float before, float at, float after) {
    const float slope = (after - before) / 2;
    const float bend = 2 * at - before - after;
    steps = bend > std::abs(slope) ? slope / bend : slope > 0 ? 1.0F : -1.0F;
    gain = steps * (slope - bend * steps / 2);
  }

  float steps;
  float gain;
};

/// The top of a trial's scores over the shifts.
struct ShiftAscent {
  explicit ShiftAscent(const TrialScores& scores)
      : x(scores[3], scores[4], scores[5]),
        y(scores[1], scores[4], scores[7]),
        top(scores[4] + x.gain + y.gain) {}

  Ascent x;
  Ascent y;
  float top;
};

struct LeadClimb {
  int patch;
  MapPose next;
  Lead best;
  float last = 0;      ///< the score of where it stood
  float expected = 0;  ///< at the next
};

void take_round(Patches& patches, std::vector<LeadClimb>& climbs, const std::array<float, 4>& steps,
                float spacing, float farthest) {
  const int axes = farthest > 0 ? 4 : 3;
  std::vector<Trial> trials;
  trials.reserve(climbs.size() * (1 + 2 * axes));
  for (const LeadClimb& one : climbs) {
    trials.push_back({one.next, one.patch});
    for (int i = 0; i < 2 * axes; ++i)
      trials.push_back({moved(one.next, i / 2, i % 2 == 0 ? -steps[i / 2] : steps[i / 2]), one.patch});
  }
  const std::vector<TrialScores> scores = patches.scores(trials, spacing);

  for (const TrialScores* own = scores.data(); LeadClimb & one : climbs) {
    const ShiftAscent here(*own++);
    one.next.x += here.x.steps * spacing;
    one.next.y += here.y.steps * spacing;
    one.expected = one.last = here.top;
    if (here.top > one.best.score) one.best = {one.next, here.top};
    for (int axis = 0; axis < axes; ++axis, own += 2) {
      const Ascent ascent(ShiftAscent(own[0]).top, here.top, ShiftAscent(own[1]).top);
      one.next = moved(one.next, axis, ascent.steps * steps[axis]);
      one.expected += ascent.gain;
    }
    one.next.defocus = std::clamp(one.next.defocus, -farthest, farthest);
    one.expected = std::max(one.expected, one.best.score);
  }
}

}  // namespace

std::vector<Lead> climb(const SearchInputs& inputs, const RadialCurve& gain, std::span<const Lead> leads,
                        const ClimbScales& scales, double least) {
  const double finest = scales.peak_width / 3;
  std::vector<Lead> tops;
  with_patches(inputs, gain, leads, 9, [&](Patches& patches, std::span<const Lead> some) {
    std::vector<LeadClimb> climbs;
    for (const Lead& lead : some)
      climbs.push_back({static_cast<int>(climbs.size()), lead.pose, {lead.pose, -INFINITY}});
    for (int round = 0, fine_rounds = 0; fine_rounds < 2 && !climbs.empty(); ++round) {
      const double scale = 0.5 * std::pow(0.6, round);
      const auto step = [&](double first, double last) {
        return static_cast<float>(std::max(first * scale, last));
      };
      const float tilt = step(scales.angles.between_directions, finest);
      const float turn = step(scales.angles.between_turns, 0.7 * finest);
      take_round(patches, climbs, {tilt, tilt, turn, step(scales.defocus, defocus_step / 2)},
                 step(scales.shift, 0.5), static_cast<float>(inputs.plan.exact.defoci.back()));
      // Noise gives a peak several tops, and steps that are wider than it say little of any.
      const double widest = std::max<double>(tilt / std::numbers::sqrt2, turn);
      const double hope = 0.7 + (widest < scales.peak_width ? 0.2 : 0.8) / (1 + round);
      std::erase_if(climbs, [&](const LeadClimb& one) { return one.expected < least - hope; });
      if (widest < 2 * finest && round > 0) ++fine_rounds;
    }
    for (const LeadClimb& one : climbs)
      tops.push_back({one.last >= one.best.score ? one.next : one.best.pose, one.best.score});
  });
  return tops;
}

}  // namespace imgcache::detail
