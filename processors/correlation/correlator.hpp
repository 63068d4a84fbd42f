#pragma once

#include <optional>

#include "correlation/products.hpp"
#include "fft/plans.hpp"

namespace imgcache::detail {

/// A step's way from `count` images, real or Fourier, to their correlation maps.
class Correlator {
 public:
  Correlator(Step& step, Shape shape, Domain domain, std::int64_t count);

  /// After Step::begin(). `maps` may be `images`.
  void run(const float* images, const Factor& factor, float* maps) const;

 private:
  const Step& step_;
  Shape shape_;
  std::int64_t count_;
  bool fused_;  ///< the FFTs are along x alone
  Step::Ref<Complex> spectra_;
  std::optional<ForwardFft> forward_;
  InverseFft inverse_;
};

}  // namespace imgcache::detail
