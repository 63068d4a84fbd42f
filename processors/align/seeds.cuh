#pragma once

#include "align/grid.hpp"
#include "common/vertex.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {

/// Takes each reference's highest peaks along the angle from best[particle][angle][template].
struct ChooseSeeds {
  const BestShift* best;
  const float* norms;  ///< squared, [particle][reference]
  int first_reference;
  int references;
  int templates;
  int mirrors;
  int angles;
  ShiftGrid shifts;
  bool at_given_angles;
  Candidate* seeds;
  std::int64_t seeds_per_particle;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t particle) const {
    for (int reference = team.rank(); reference < references; reference += Team::size)
      choose(particle, reference);
  }

  IMGCACHE_PORTABLE void choose(std::int64_t particle, int reference) const {
    Candidate* const own =
        seeds + particle * seeds_per_particle + (first_reference + reference) * seeds_per_reference;
    const float norm = norms[particle * references + reference];
    const float step = two_pi / static_cast<float>(angles);
    Candidate top[seeds_per_reference];
    for (Candidate& seed : top) seed = {first_reference + reference, 0, 0, 0, 0, dropped};
    const auto offer = [&](int mirror, float angle, float value, int shift) {
      const Complex offset = shifts.at(shift);
      Candidate next{first_reference + reference, mirror, angle, offset.re, offset.im,
                     value / std::sqrt(norm)};
      IMGCACHE_UNROLL
      for (Candidate& seed : top) {
        if (!(next.value > seed.value)) continue;
        const Candidate displaced = seed;
        seed = next;
        next = displaced;
      }
    };

    for (int mirror = 0; mirror < mirrors && norm > 0; ++mirror) {
      const BestShift* const profile = best + particle * angles * templates + reference * mirrors + mirror;
      const auto at = [&](int angle) { return profile[wrap(angle, angles) * templates]; };
      if (at_given_angles) {
        for (const float angle : {own[mirror].angle, own[mirror].angle + two_pi / 2}) {
          const BestShift nearest = at(static_cast<int>(std::floor(angle / step + 0.5F)));
          offer(mirror, angle, nearest.value, nearest.shift);
        }
        continue;
      }
      float before = at(-1).value;
      BestShift here = at(0);
      for (int angle = 0; angle < angles; ++angle) {
        const BestShift after = at(angle + 1);
        if (here.value >= before && here.value >= after.value) {
          const float offset = vertex(before, here.value, after.value);
          offer(mirror, (static_cast<float>(angle) + offset) * step,
                here.value + offset * (after.value - before) / 4, here.shift);
        }
        before = here.value;
        here = after;
      }
    }
    for (int i = 0; i < seeds_per_reference; ++i) own[i] = top[i];
  }
};

}  // namespace imgcache::detail
