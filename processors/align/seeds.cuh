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
      const auto offer_peak = [&](int angle, float before, BestShift here, float after) {
        const float offset = vertex(before, here.value, after);
        offer(mirror, (static_cast<float>(angle) + offset) * step, here.value + offset * (after - before) / 4,
              here.shift);
      };
      if (at_given_angles) {
        for (const float given : {own[mirror].angle, own[mirror].angle + two_pi / 2}) {
          int angle = wrap(static_cast<int>(std::floor(given / step + 0.5F)), angles);
          const int uphill = at(angle + 1).value > at(angle - 1).value ? 1 : -1;
          while (at(angle + uphill).value > at(angle).value) angle = wrap(angle + uphill, angles);
          offer_peak(angle, at(angle - 1).value, at(angle), at(angle + 1).value);
        }
        continue;
      }
      float before = at(-1).value;
      BestShift here = at(0);
      // In runs, so that the GPU waits for memory once for each.
      constexpr int run = 8;
      for (int first = 0; first < angles; first += run) {
        BestShift next[run];
        IMGCACHE_UNROLL
        for (int i = 0; i < run; ++i) next[i] = at(first + i + 1);
        IMGCACHE_UNROLL
        for (int i = 0; i < run; ++i) {
          if (here.value >= before && here.value >= next[i].value)
            offer_peak(first + i, before, here, next[i].value);
          before = here.value;
          here = next[i];
        }
      }
    }
    for (int i = 0; i < seeds_per_reference; ++i) own[i] = top[i];
  }
};

}  // namespace imgcache::detail
