#pragma once

#include "core/portable.hpp"
#include "device/executor.hpp"

namespace imgcache::detail {

/// What images' spectra are multiplied by to correlate them.
struct Factor {
  /// Null: the images themselves.
  const Complex* references = nullptr;
  bool one_reference = false;
  /// Moves the zero shift to the centre pixel. Each axis must be even, or 1.
  bool centred = false;
};

/// The spectra of correlation maps, scaled for an inverse FFT. `to` may be `images`.
void multiply_spectra(const Executor& executor, const Complex* images, const Factor& factor, Complex* to,
                      Shape shape, std::int64_t count);

}  // namespace imgcache::detail
