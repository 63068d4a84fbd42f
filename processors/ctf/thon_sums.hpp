#pragma once

#include <vector>

#include "ctf/polar_spectrum.hpp"
#include "ops/ctf_terms.hpp"

namespace imgcache::detail {

/// The sums over a ring's frequencies that a fit needs. For a CTF of phase p, the `wave` is -cos 2p, which is
/// 2 CTF^2 - 1, and the `slope` is sin 2p. Arrays hold the sum times 1, cos 2a and sin 2a of the angle a.
struct ThonSums {
  float sectors = 0;  ///< that have frequencies
  float wave = 0;
  float wave_wave = 0;
  float wave_excess = 0;
  float excess_excess = 0;
  float slope[3]{};
  float slope_wave[3]{};
  float slope_excess[3]{};
  float slope_slope[3][3]{};
};

/// A step's comparison of a spectrum with up to `most` CTFs at a time.
class ThonComparer {
 public:
  ThonComparer(Step& step, const PolarSpectrum& spectrum, std::int64_t most);

  /// For each CTF in turn, those of all rings.
  std::vector<ThonSums> compare(const std::vector<CtfTerms>& ctfs) const;

 private:
  const Step& step_;
  const PolarSpectrum& spectrum_;
  Step::Ref<ThonSums> products_;
};

}  // namespace imgcache::detail
