#pragma once

#include <optional>

#include "fft/plans.hpp"
#include "peaks/maxima.hpp"

namespace imgcache::detail {

/// Which two spectra each of a run of pairs multiplies.
struct Pairs {
  const Complex* images;
  const Complex* references;
  int per_image;  ///< consecutive pairs that share an image, and go through the references
  /// If given, the numbers of the only pairs that are searched.
  const int* chosen = nullptr;

  struct Factors {
    Complex image;
    Complex reference;
  };

  struct Pair {
    const Complex* image;
    const Complex* reference;

    IMGCACHE_PORTABLE Factors factors(std::int64_t bin) const { return {image[bin], reference[bin]}; }
    IMGCACHE_PORTABLE Complex product(Factors of) const { return of.image * conj(of.reference); }
    IMGCACHE_PORTABLE Complex product(std::int64_t bin) const { return product(factors(bin)); }
  };

  IMGCACHE_PORTABLE Pair at(std::int64_t pair, std::int64_t bins) const {
    const int index = chosen != nullptr ? chosen[pair] : static_cast<int>(pair);
    return {images + index / per_image * bins, references + index % per_image * bins};
  }
};

/// A step's search for the correlation peak of many pairs of spectra. Values are not scaled by the size.
class ShiftSearch {
 public:
  ShiftSearch(Step& step, Shape shape, std::optional<std::int64_t> max_shift, std::int64_t pairs);

  static std::int64_t bytes_per_pair(Context& context, Shape shape, std::optional<std::int64_t> max_shift);

  /// After Step::begin(). The result is in the step's scratch.
  const Maximum* run(const Pairs& pairs) const { return run(pairs, count_); }
  /// For no more pairs than it was made for.
  const Maximum* run(const Pairs& pairs, std::int64_t count) const;

 private:
  const Step& step_;
  Shape shape_;
  Shape map_shape_;  ///< fewer rows than shape_ where only the window's are computed
  std::optional<std::int64_t> max_shift_;
  std::int64_t count_;
  Step::Ref<Complex> spectra_;
  Step::Ref<float> maps_;
  Step::Ref<Complex> phases_;
  Step::Ref<Maximum> maxima_;
  InverseFft inverse_;
};

}  // namespace imgcache::detail
