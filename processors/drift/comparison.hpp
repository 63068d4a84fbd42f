#pragma once

#include "drift/bands.hpp"

// Each frequency of a frame is modelled as the specimen's, turned by the frame's position, plus the camera's
// fixed pattern, plus noise. Frames are compared with the sum of the others, by the likelihood of that model.

namespace imgcache::detail {

/// The sum of the members, each moved back by its position, with what else the model needs of them.
struct BandSum {
  Piece values;
  int rings = 0;  ///< the first so many were summed
};

BandSum sum_bands(Context& context, const FrequencyBand& band, const PlacedBands& frames, int rings);

/// Sums over the coefficients of one ring.
struct RingMoments {
  float power = 0;     ///< of the members, each alone
  float aligned = 0;   ///< the power of their sum
  float still = 0;     ///< the power of the sum of their phase factors, which a fixed pattern has there
  float residual = 0;  ///< what the sum does not explain of `power`
  /// The power of the unmoved sum of the residuals. A pattern of power 1 gives it `spread_squared`, and gives
  /// `residual` `spread`.
  float fixed = 0;
  float spread = 0;
  float spread_squared = 0;
};

/// `squares` is each ring's sum of the members' squared survival.
std::vector<RingMoments> ring_moments(Context& context, const FrequencyBand& band, const BandSum& sum,
                                      std::int64_t members, const std::vector<float>& squares);

/// How frames are compared.
struct RingWeights {
  std::vector<float> of_ring;  ///< only these rings count
  float pattern = 0;           ///< the power of the fixed pattern, which is taken to be white
};

/// The log likelihood of one window at its position, with its derivatives by that position, in pixels.
struct PeakSlope {
  float value = 0;
  std::array<float, 3> gradient{};
  /// With the opposite sign: xx, yy, zz, xy, xz and yz.
  std::array<float, 6> curvature{};
  float variance = 0;  ///< of the value, by chance
  float own_power = 0;
  float others_power = 0;

  IMGCACHE_PORTABLE PeakSlope operator+(const PeakSlope& other) const {
    PeakSlope sum = *this;
    sum.value += other.value;
    for (int i = 0; i < 3; ++i) sum.gradient[i] += other.gradient[i];
    for (int i = 0; i < 6; ++i) sum.curvature[i] += other.curvature[i];
    sum.variance += other.variance;
    sum.own_power += other.own_power;
    sum.others_power += other.others_power;
    return sum;
  }

  /// In standard deviations.
  double significance() const { return variance > 0 ? value / std::sqrt(variance) : 0; }
  double score() const {
    const double norm = std::sqrt(double{own_power} * others_power);
    return norm > 0 ? std::clamp(value / norm, -1.0, 1.0) : 0;
  }
};

/// For each frame and window. `frames.members` says which are in the sum, and are left out of it in turn.
/// `trials` are other positions to measure at than those with which they are in it.
std::vector<PeakSlope> slopes_of(Context& context, const FrequencyBand& band, const PlacedBands& frames,
                                 const BandSum& sum, const RingWeights& weights,
                                 const std::vector<Point>* trials = nullptr);

/// The most likely position of each frame within half a box, to a part of a pixel. There is one window.
std::vector<Point> best_positions(Context& context, const FrequencyBand& band, const PlacedBands& frames,
                                  const BandSum& sum, const RingWeights& weights);

}  // namespace imgcache::detail
