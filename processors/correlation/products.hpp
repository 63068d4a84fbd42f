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

/// The powers of a part of one image's spectrum, before and after the product.
struct Powers {
  double before;
  double after;

  constexpr Powers operator+(const Powers& other) const {
    return {before + other.before, after + other.after};
  }
};

/// For each image.
std::int64_t measured_parts(Shape shape);

/// The spectra of correlation maps, scaled for an inverse FFT. `to` may be `images`. Unless they are centred,
/// `powers` may be given.
void multiply_spectra(const Executor& executor, const Complex* images, const Factor& factor, Complex* to,
                      Shape shape, std::int64_t count, Powers* powers = nullptr);

}  // namespace imgcache::detail
