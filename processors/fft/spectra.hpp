#pragma once

#include <optional>

#include "common/operand.hpp"
#include "fft/plans.hpp"

namespace imgcache::detail {

/// fft(), with a choice of how the images are read.
Stack forward(Context& context, const Stack& images, bool texture);

/// A step's input as spectra, whichever domain it is in.
class SpectraOperand {
 public:
  SpectraOperand(Step& step, const Piece& piece, bool texture);

  /// Call once, after Step::begin(). Real images are transformed into `room`; Fourier ones leave it unused.
  const Complex* fetch(Complex* room) const;

 private:
  LinearOperand operand_;
  std::optional<ForwardFft> transform_;
};

}  // namespace imgcache::detail
