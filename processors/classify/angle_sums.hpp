#pragma once

#include "classify/disc_basis.hpp"
#include "common/turns.hpp"

namespace imgcache::detail {

/// The log likelihoods of particles at some shifts against all templates, as Fourier series in the angle:
/// [row][place of the order][cosine, sine][template]. A row is a particle at a shift.
struct LikelihoodSeries {
  const void* terms;  ///< float16 on a GPU
  std::int64_t rows;
  int orders;
  int angles;
  int templates;  ///< a multiple of 8
  float scale;    ///< which the terms have yet to be multiplied by
};

/// What the cosine and sine term at a place count for at one of the angles.
IMGCACHE_INLINE Complex term_factors(int place, int orders, int angle, int angles) {
  return unit_turn(static_cast<float>(order_at(place, orders) * angle % angles) / static_cast<float>(angles));
}

/// Writes, for each row and template, the logarithm of its likelihoods' sum over all angles. The sums are the
/// bulk of the work. Half a turn on, only the odd orders change, and only in sign, which halves it.
void sum_angles_on_host(const Executor& executor, const LikelihoodSeries& series, float* sums);
void sum_angles_on_tensor_cores(const Executor& executor, const LikelihoodSeries& series, float* sums);

}  // namespace imgcache::detail
