#pragma once

#include <optional>

#include "correlation/kernel_choice.hpp"
#include "correlation/products.hpp"
#include "correlation/references.hpp"

namespace imgcache::detail {

/// A step's way from `count` images, real or Fourier, to their correlation maps.
class Correlator {
 public:
  Correlator(Step& step, const MapTask& task);

  /// After Step::begin(). `maps` may be `images`. `centred` needs can_centre().
  void run(const float* images, const float* references, bool centred, float* maps) const;

  /// If each axis is even or 1, or the kernels are tuned.
  bool can_centre() const;

 private:
  void run_tuned(const float* images, const float* references, bool centred, float* maps) const;

  /// False if the images are too unlike for transforms that mix them.
  bool try_mixed(const float* images, const Factor& factor, float* maps) const;

  const Step& step_;
  Shape shape_;
  std::int64_t count_;
  std::int64_t references_;
  KernelChoice choice_;
  ReferenceSpectra reference_spectra_;
  bool arranges_;
  Step::Ref<Complex> tiles_;
  Step::Ref<char> patches_;
  Step::Ref<Complex> spectra_;
  Step::Ref<Complex> factors_;
  std::optional<ForwardFft> forward_;
  std::optional<InverseFft> inverse_;
  std::optional<std::pair<ForwardFft, InverseFft>> mixed_;
  Step::Ref<Powers> powers_;
};

}  // namespace imgcache::detail
