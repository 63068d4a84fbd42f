#pragma once

#include <span>
#include <string>
#include <vector>

#include "classify/pose_weights.hpp"
#include "classify/schedule.hpp"
#include "core/packing.hpp"

// The maximisation step, on the host.

namespace imgcache::detail {

/// A SumLayout for each class, from some particles.
class WeightedSums {
 public:
  /// Zeros. The basis must outlive them.
  WeightedSums(const DiscBasis& basis, std::int64_t classes);
  WeightedSums(const DiscBasis& basis, std::span<const std::int64_t> whole);

  const DiscBasis& basis() const { return *basis_; }
  std::int64_t classes() const { return std::ssize(values) / layout_.size(); }
  std::span<float> of(std::int64_t c) {
    return std::span(values).subspan(c * layout_.size(), layout_.size());
  }
  std::span<const float> of(std::int64_t c) const {
    return std::span(values).subspan(c * layout_.size(), layout_.size());
  }
  template <class... Place>
  float at(std::int64_t c, Place... place) const {
    return values[c * layout_.size() + layout_.at(place...)];
  }
  double count(std::int64_t c) const { return at(c, SumLayout::count); }
  Complex term(std::int64_t c, int function) const {
    return {at(c, SumLayout::cosine, function), at(c, SumLayout::sine, function)};
  }
  void set_term(std::int64_t c, int function, Complex value);
  void add(const WeightedSums& other);
  /// As if the particles had been filtered with these factors too, one for each shell.
  void scale(const std::vector<float>& factors);

  /// Summed over the functions of a shell.
  struct Powers {
    double common = 0;  ///< of what the terms share. It is free of bias, and so may be negative.
    double chance = 0;  ///< what they would add up to if they shared nothing
    double particles = 0;
    double numbers = 0;  ///< real ones, in the coefficients
  };
  Powers powers(std::int64_t c, int shell) const;
  /// A member's power in a shell, less a share of the class's, over what its weight expects of one number.
  double unexplained(std::int64_t c, int shell, double share) const;

  /// The class's power in a shell, in a usual member, over the noise's in one number.
  double snr(std::int64_t c, int shell) const;

  /// The Wiener estimate of each class, with the signal's power pooled over all of them.
  std::vector<Complex> references() const;
  /// What a coefficient's square counts for in a usual particle.
  double mean_weight(int shell) const;

  std::vector<float> values;

 private:
  const DiscBasis* basis_;
  SumLayout layout_;
};

/// All that is learnt: the sums of the latest mini-batches, and the noise.
class ClassModel {
 public:
  /// `filter` has the square of the pass band for each shell.
  ClassModel(const DiscBasis& basis, std::vector<float> filter, float first_variance);

  /// It takes the place of the oldest.
  void add(MiniBatch batch, WeightedSums sums);
  /// These two are scaled by the trust.
  WeightedSums total() const;
  /// Of the batches that share no particle with this one, which would otherwise find its own noise again. A
  /// class that has no other members keeps these. `runs` is how many the stack has.
  WeightedSums without(MiniBatch batch, std::int64_t runs) const;

  /// Fixes how particles are filtered, from sums that were made with the present `whitening`.
  void choose_whitening(const WeightedSums& sums);
  /// Then raises the low frequencies until the filtered noise is white. The CTF and the noise leave so steep
  /// a weight there that the functions of one order would mix. The trust takes it back, function by function.
  void flatten(const WeightedSums& sums);
  /// From sums that were made with gains().
  void update_trust(const WeightedSums& sums);
  void update_shifts(const WeightedSums& sums);
  std::vector<float> gains() const;
  /// Its power in each shell.
  std::vector<float> noise() const;

  void save(Packer& to) const;
  void restore(Unpacker& from);

  struct Remembered {
    MiniBatch batch;
    WeightedSums sums;
  };
  std::vector<Remembered> batches;  ///< the oldest first
  std::vector<float> whitening;     ///< the gain of each shell, without the pass band
  std::vector<float> trust;         ///< see Mixture
  float shift_variance;

 private:
  const DiscBasis& basis_;
  std::vector<float> filter_;
  float most_gain_ = 1;
};

/// The value that this share of the weight lies below; 0 of none. A pair is a value and its weight.
double weighted_quantile(std::vector<std::pair<double, double>> values, double share);

}  // namespace imgcache::detail
