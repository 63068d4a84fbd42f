#pragma once

#include <imgcache/image/stack.hpp>
#include <optional>

#include "correlation/kernel_choice.hpp"
#include "fft/plans.hpp"

// References on their way to the form that the chosen kernels read.

namespace imgcache::detail {

inline ReferenceForm form_of(Domain domain) {
  return domain == Domain::real ? ReferenceForm::pixels : ReferenceForm::spectra;
}

/// A step's way from a task's references to their spectra, extended if the choice is.
class ReferenceSpectra {
 public:
  ReferenceSpectra(Step& step, const MapTask& task, const KernelChoice& choice);

  /// After Step::begin(). An extended reference does the centring.
  const Complex* operator()(const float* references, bool centred) const;

 private:
  const Step& step_;
  std::optional<MapProblem> extension_;
  Step::Ref<float> extended_;
  Step::Ref<Complex> spectra_;
  std::optional<ForwardFft> forward_;
};

struct References {
  Stack stack;
  ReferenceForm form;
};

/// One reference for several images is transformed here, once, and not for each batch. Others stay as they
/// are. The task need only describe the images.
References prepare_references(Context& context, MapTask task, const Stack& references, bool centred = false,
                              bool texture = false);

}  // namespace imgcache::detail
