#pragma once

#include <optional>

#include "drift/comparison.hpp"

namespace imgcache::detail {

/// The powers of the specimen, the pattern and the noise, as the members of a sum show them.
class PowerModel {
 public:
  /// `pattern` holds unless the frames have moved far enough to tell it from the specimen.
  PowerModel(Context& context, const FrequencyBand& band, const PlacedBands& frames, const BandSum& sum,
             float pattern);

  float pattern() const { return pattern_; }
  /// Whether it was measured.
  bool knows_pattern() const { return knows_pattern_; }

  /// Those of the likelihood.
  RingWeights weights() const { return weights(1000, 4); }
  /// For a search: they give a sharp peak, and end where the signal does.
  RingWeights search_weights() const;
  /// For the first search, from the frames' power alone.
  RingWeights blind_weights(float pattern) const;

  /// Of frames that were summed unmoved: the power that they share at the highest frequencies, if that is
  /// beyond chance. It may be a pattern's.
  std::optional<float> shared_white_power() const;
  /// The log likelihood of the positions, with the opposite sign.
  double misfit() const;
  /// The curvature that a window of a member should have along each axis.
  double expected_curvature(const RingWeights& weights, const float* survival) const;

 private:
  struct Ring {
    double count = 0;  ///< of coefficients, in all windows
    double frequency = 0;
    double width = 0;
    double squares = 0;  ///< the sum of the members' squared survival
    RingMoments sums;
    double signal = 0;
    double noise = 0;  ///< with what a pattern adds to it
  };

  /// No coefficient counts as more than `clearest` times its noise.
  RingWeights weights(double clearest, double margin) const;
  /// What the rings say of a pattern: its power is their ratio.
  std::pair<double, double> pattern_terms(const Ring& ring) const;
  bool has_moved(const Ring& ring, double least) const;

  /// Each ring's signal, less `margin` times what the windows' edges may have brought from the inner ones.
  /// That stays with the window, and so tells nothing of where the specimen is.
  std::vector<double> signals_without_edges(double margin) const;

  double members_;
  Windows windows_;
  float pattern_;
  bool knows_pattern_ = false;
  std::vector<Ring> rings_;
};

}  // namespace imgcache::detail
