#pragma once

#include <vector>

#include "ctf/polar_spectrum.hpp"
#include "ops/ctf_terms.hpp"

namespace imgcache::detail {

/// What a CTF's evidence counts for, given the square of its astigmatism over the usual one. Most of a search
/// is over large ones, so that is where noise fits best.
constexpr float astigmatism_discount(float square) { return 1 / (1 + 0.3F * square / (1 + square)); }

/// Defoci to try, as the factors of the squared frequency in a CTF's phase.
struct DefocusGrid {
  double first = 0;
  double step = 0;
  int count = 0;
  int astigmatism = 0;           ///< the most, in steps either side of the mean
  double usual_astigmatism = 0;  ///< likewise in steps
  double band = 0;               ///< the squared frequency at which the weights end
};

/// How a ring enters a search.
struct RingWeight {
  float weight = 0;
  float offset = 0;  ///< its level less the background
};

struct FoundDefocus {
  CtfTerms ctf;
  double value;  ///< the weighted sum of the spectrum times the CTF's wave, discounted
};

/// A step's search over both defoci and their angle. Each sector is correlated with the rings of every
/// defocus, so that a CTF then costs one look-up a sector, and its best phase shift nothing.
class DefocusSearch {
 public:
  DefocusSearch(Step& step, const PolarSpectrum& spectrum, std::vector<DefocusGrid> grids);

  /// The best of each grid, given a weight for each ring of each. `focused` is the CTF with no defocus.
  std::vector<FoundDefocus> run(const std::vector<RingWeight>& weights, const CtfTerms& focused,
                                bool phase_shift) const;

  struct Best;

 private:
  const Step& step_;
  const PolarSpectrum& spectrum_;
  std::vector<DefocusGrid> grids_;
  Step::Ref<RingWeight> weights_;
  Step::Ref<Complex> table_;
  Step::Ref<Best> best_;
};

}  // namespace imgcache::detail
