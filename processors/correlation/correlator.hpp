#pragma once

#include <optional>

#include "correlation/products.hpp"
#include "correlation/tuned_maps.hpp"
#include "fft/plans.hpp"

namespace imgcache::detail {

/// A step's way from `count` images, real or Fourier, to their correlation maps. It chooses the kernels.
class Correlator {
 public:
  /// `references` is 0 for the autocorrelation, or 1, or `count`.
  Correlator(Step& step, Shape shape, Domain domain, std::int64_t count, std::int64_t references = 0,
             Domain reference_domain = Domain::fourier);

  /// After Step::begin(). `maps` may be `images`. `centred` needs can_centre().
  void run(const float* images, const float* references, bool centred, float* maps) const;

  /// If each axis is even or 1, or the reference is extended.
  bool can_centre() const;

 private:
  void run_tuned(const float* images, const float* references, bool centred, float* maps) const;

  /// False if the images are too unlike for transforms that mix them.
  bool try_mixed(const float* images, const Factor& factor, float* maps) const;

  const Step& step_;
  Shape shape_;
  std::int64_t count_;
  std::int64_t references_;
  std::optional<MapProblem> tuned_;
  bool real_partners_ = false;  ///< the tuned kernels transform the references too
  bool in_blocks_ = false;
  Step::Ref<float> extended_;
  Step::Ref<Complex> spectra_;
  Step::Ref<Complex> reference_spectra_;
  Step::Ref<Complex> factors_;
  std::optional<ForwardFft> forward_;
  std::optional<ForwardFft> forward_references_;
  std::optional<InverseFft> inverse_;
  std::optional<std::pair<ForwardFft, InverseFft>> mixed_;
  Step::Ref<Powers> powers_;
};

}  // namespace imgcache::detail
