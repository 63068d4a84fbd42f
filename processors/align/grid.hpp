#pragma once

#include "align/particle_block.hpp"

namespace imgcache::detail {

/// Scores every pose on the plan's grid, and writes the particles' seeds for these references. With
/// `at_given_angles`, the seeds have their mirrors and angles already, and go to the nearest peaks.
void search_grid(Context& context, const SearchPlan& plan, const ParticleBlock& particles,
                 const ReferenceBlock& references, bool at_given_angles);

/// The best of the shifts, at one angle of one template.
struct alignas(8) BestShift {
  float value;
  int shift;
};

/// The correlations of some particles with all templates, as Fourier series in the angle:
/// [particle][shift][slot][real, imaginary][template].
struct AngularSeries {
  const void* terms;
  int particles;
  int first_shift;
  int shifts;
  int harmonics;
  int templates;
};

/// Harmonics are stored in slots, the even ones first.
constexpr int harmonic_in(int slot, int harmonics) {
  return 2 * slot < harmonics ? 2 * slot : 2 * slot - harmonics + 1;
}

/// What a series' real and imaginary term count for at one of `angles` angles.
IMGCACHE_INLINE Complex series_factors(int slot, int harmonics, int angle, int angles) {
  return conj(unit_turn(static_cast<float>(harmonic_in(slot, harmonics) * angle % angles) /
                        static_cast<float>(angles)));
}

/// Sums float16 series on tensor cores, and improves best[particle][angle][template]; the first shift starts
/// it. Templates and angles are multiples of 32.
void sum_series_on_tensor_cores(const Executor& executor, const AngularSeries& series, int angles,
                                BestShift* best);

}  // namespace imgcache::detail
