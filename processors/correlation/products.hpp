#pragma once

#include "core/portable.hpp"
#include "device/executor.hpp"

namespace imgcache::detail {

struct Products {
  const Complex* images = nullptr;
  const Complex* references = nullptr;
  bool one_reference = false;
  /// Moves the zero shift to the centre pixel. Each axis must be even, or 1.
  bool centred = false;
};

/// The spectra of correlation maps, scaled for an inverse FFT. `to` may be `images`.
void multiply_spectra(const Executor& executor, const Products& products, Complex* to, Shape shape,
                      std::int64_t count);

}  // namespace imgcache::detail
