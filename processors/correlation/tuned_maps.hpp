#pragma once

#include <optional>

#include "common/pixels.hpp"
#include "correlation/products.hpp"
#include "fft/split.hpp"

// Correlation maps without cuFFT, for sizes that are products of two small numbers.

namespace imgcache::detail {

struct MapProblem {
  Split x;
  Split y;
  const float* images = nullptr;
  Int3 image_shape;  ///< no larger than the map's; the rest is zeros
  /// The references, as arrange_factors() writes them or as pixels. With neither, the images themselves.
  const Complex* factors = nullptr;
  const float* partners = nullptr;
  bool one_factor = false;
  bool centred = false;
  bool crops = false;     ///< each map is cut to the images' shape
  float* maps = nullptr;  ///< may be `images`
  int count = 0;
  /// The planes of volumes go to their spectra, and later on from them.
  enum class Part { whole, to_spectra, from_spectra } part = Part::whole;
  Complex* spectra = nullptr;  ///< in the order of the factors, and twice too large

  constexpr int nx() const { return x.length(); }
  constexpr int ny() const { return y.length(); }
};

/// Puts the half spectra of references into the order in which the kernels read them.
void arrange_factors(const Executor& executor, const MapProblem& problem, Split z, const Complex* spectra,
                     std::int64_t count, Complex* to);

/// Repeats the reference to fill a problem that crops.
void extend_reference(const Executor& executor, const MapProblem& problem, const float* reference,
                      bool centred, float* to);

/// Whether one block's shared memory holds a whole image.
bool fits_one_block(const Executor& executor, const MapProblem& problem);
/// One pass through memory. It takes no partners.
void correlate_in_blocks(const Executor& executor, const MapProblem& problem);

/// The scratch of correlate_in_tiles().
std::int64_t tile_scratch(const Executor& executor, const MapProblem& problem, bool partners);
/// Three passes, between which the images stay in the cache.
void correlate_in_tiles(const Executor& executor, const MapProblem& problem, Complex* scratch);

/// Multiplies the spectra of planes as if they had been transformed along z too.
void multiply_along_z(const Executor& executor, const MapProblem& planes, Split z);

}  // namespace imgcache::detail
