#pragma once

#include <optional>
#include <span>
#include <vector>

#include "classify/disc_grid.hpp"
#include "classify/prepared_particles.hpp"

// The expectation step: weights over classes, shifts and angles, and the sums that they give.

namespace imgcache::detail {

/// Where each sum is among those of one class. A term is a particle's coefficient, turned and weighted.
struct SumLayout {
  int functions;
  int shells;

  enum OfFunction {
    cosine,
    sine,
    power,       ///< of the coefficients, weighted
    term_power,  ///< of the terms, which is what they would add up to if they had nothing in common
  };
  enum OfShell { weight, squared_weight };
  enum OfClass { count, squared_shift };

  constexpr int at(OfFunction sum, int function) const { return sum * functions + function; }
  constexpr int at(OfShell sum, int shell) const { return 4 * functions + sum * shells + shell; }
  constexpr int at(OfClass sum) const { return 4 * functions + 2 * shells + sum; }
  constexpr int size() const { return 4 * functions + 2 * shells + 2; }
};

/// Sums are multiples of its inverse, so that no order changes them.
constexpr float sum_unit = 1 << 24;

/// What particles are weighted against.
struct Mixture {
  std::vector<Complex> references;  ///< [class][function], for all of the basis
  std::vector<float> log_priors;    ///< of each class
  /// 1 for the classes that count as one when a particle's class is chosen. A faint molecule is spread over
  /// many views, and would otherwise be lost to the one class of empty ice.
  std::vector<int> favoured;
  std::vector<float> gains;  ///< see SearchImages
  /// For each shell, what its log likelihood is multiplied by: the noise that the gains allow for, over what
  /// the classes leave unexplained.
  std::vector<float> trust;
  float shift_variance = 1;  ///< on each axis, in steps of the grid
  float sharpness = 1;       ///< multiplies the log likelihood
  bool mirror = false;
};

/// A particle's likeliest class, and its best pose in that class.
struct LikeliestPose {
  int of_class;
  int mirror;
  float turns;
  Complex shift;  ///< of its centre, in steps of the grid
  float probability;
  float score;
};

/// Some particles, each with a random number of its own.
struct Visit {
  std::vector<std::int64_t> positions;
  std::vector<float> draws;  ///< from 0 up to 1
  std::vector<int> classes;  ///< if these are given, the particles join them as they lie, with no search
};

struct Weighted {
  std::vector<std::int64_t> sums;  ///< a SumLayout for each class
  std::vector<LikeliestPose> poses;
};

/// Searches in two stages: all shifts at low resolution, and then those near the best in the whole band.
class PoseWeights {
 public:
  /// With the first `shells` of the grid's, which must outlive it.
  PoseWeights(Context& context, const DiscGrid& grid, int shells, CtfMode mode);

  Weighted weigh(const PreparedParticles& particles, const Visit& visit, const Mixture& mixture) const;

  const DiscBand& band() const { return fine_.band; }

  struct Stage {
    DiscBand band;
    int stride;
    std::vector<GridPoint> shifts;  ///< about a centre, which is the first
  };

 private:
  Context& context_;
  const DiscGrid& grid_;
  CtfMode mode_;
  Stage fine_;
  std::optional<Stage> coarse_;  ///< unless the fine one covers all shifts
};

}  // namespace imgcache::detail
