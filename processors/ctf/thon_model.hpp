#pragma once

#include <span>
#include <vector>

#include "ctf/thon_sums.hpp"

namespace imgcache::detail {

/// The distance between a CTF's rings at a frequency, for its mean defocus.
double ring_period(const CtfTerms& ctf, double frequency);

/// A spectrum as background + envelope * wave. Both are splines along the radius, too stiff to follow the
/// rings of about the CTF that the model is made for, and the background has a power law too. Rings that it
/// explains badly, such as those of ice or of the specimen's own structure, lose their weight.
class ThonModel {
 public:
  /// A place among the knots of a quadratic B-spline.
  struct Knots {
    int first = 0;
    double shares[3]{};
  };

  struct Ring : PolarRing {
    int index = 0;  ///< in the profile
    int reach = 0;  ///< the rings to either side that span half a period
    Knots of_background;
    Knots of_envelope;
    double log_frequency = 0;
    double random_noise = 0;  ///< as much of the noise as chance explains
    double background = 0;
    double background_alone = 0;  ///< what it would be with no wave
    double envelope = 0;
    double misfit = 0;  ///< the variance of the levels nearby about the model, beyond their noise
    double weight = 0;  ///< 1 over the variance of one frequency

    double offset() const { return level - background; }
    /// The sum over the ring of the wave times what a background alone cannot explain.
    double agreement(const ThonSums& sums) const {
      return (level - background_alone) * sums.wave + sums.wave_excess;
    }
    /// How much of the squared excess of the sectors the wave takes away.
    double explained_around(const ThonSums& sums) const {
      return envelope * (2 * sums.wave_excess - envelope * (sums.wave_wave - sums.wave * sums.wave / count));
    }
    /// The sum of a slope times what the whole model leaves.
    double pull(const ThonSums& sums, int term) const {
      return offset() * sums.slope[term] + sums.slope_excess[term] - envelope * sums.slope_wave[term];
    }
  };

  ThonModel(const RingProfile& profile, const CtfTerms& ctf, double highest_frequency = 1);

  /// With no products, it fits the background alone.
  void fit(std::span<const ThonSums> products = {});

  /// Minus twice the logarithm of the fit's likelihood, but for a constant.
  double deviance(std::span<const ThonSums> products) const;

  /// From before the CTF's first maximum to where its rings are too close to be sampled. There may be none.
  const std::vector<Ring>& rings() const { return rings_; }

 private:
  void solve(std::span<const ThonSums> products);
  void weigh(std::span<const ThonSums> products);

  std::vector<Ring> rings_;
  int background_size_ = 0;
  int envelope_size_ = 0;
  bool weighed_ = false;
};

}  // namespace imgcache::detail
