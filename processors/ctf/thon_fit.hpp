#pragma once

#include "ctf/thon_model.hpp"

namespace imgcache::detail {

/// Nothing but Thon rings keeps step with so many crests and troughs of a CTF.
constexpr std::size_t many_half_rings = 20;

/// How well a spectrum's rings follow a CTF.
struct ThonEvidence {
  /// In standard errors, of which no half of a ring gives more than a few: one bump is not a CTF.
  double significance = 0;
  std::size_t half_rings = 0;    ///< that give it
  double highest_frequency = 0;  ///< to which they follow it
  double correlation = 0;        ///< up to there, but not beyond Nyquist's
};

struct ThonFitOptions {
  bool phase_shift = false;
  /// The size that is expected of its terms, which decides where the rings do not.
  double astigmatism = 0;
  IceBand ice;
};

/// Moves a CTF to the nearest best fit, by Gauss and Newton's method.
class ThonFit {
 public:
  ThonFit(const RingProfile& profile, const CtfTerms& start, const ThonFitOptions& options)
      : model_(profile, start), ctf_(start), options_(options) {}

  /// Given the products of ctf(), judges it and takes a step. Returns whether that was worth taking.
  bool improve(std::span<const ThonSums> products);

  /// Whether an evenly spaced ripple explains the rings that speak for ctf() about as well.
  bool is_mimicked(const RingProfile& profile, const ThonComparer& comparer) const;

  const CtfTerms& ctf() const { return ctf_; }
  /// Before the last step.
  const ThonEvidence& evidence() const { return evidence_; }

 private:
  void judge(std::span<const ThonSums> products);
  std::vector<double> trusted_envelope(std::span<const ThonSums> products) const;

  ThonModel model_;
  CtfTerms ctf_;
  ThonFitOptions options_;
  ThonEvidence evidence_;
};

}  // namespace imgcache::detail
