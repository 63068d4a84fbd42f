#pragma once

#include <algorithm>
#include <optional>
#include <type_traits>

#include "common/pixels.hpp"
#include "correlation/products.hpp"
#include "fft/split.hpp"

// Correlation maps without cuFFT, for sizes that are products of two or three small numbers.

namespace imgcache::detail {

enum class MapForm {
  even,
  odd,
  extended,  ///< the images fill no more than half of each side, and each map is cut to their shape
};

template <MapForm Form>
using RadicesOf = std::conditional_t<Form == MapForm::even, EvenRadices,
                                     std::conditional_t<Form == MapForm::odd, OddRadices, FewRadices>>;

/// Rows travel in pairs, as one complex row. The first round along y takes `a` runs of rows: so many of them
/// are real parts, and those that follow imaginary parts.
constexpr int real_runs(MapForm form, int a) { return form == MapForm::extended ? (a + 3) / 4 : (a + 1) / 2; }

struct MapProblem {
  Split x;
  Split y;
  MapForm form = MapForm::even;
  const float* images = nullptr;
  Int3 image_shape;  ///< no larger than the map's; the rest is zeros
  /// The references, as arrange_factors() writes them or as pixels. With neither, the images themselves.
  const Complex* factors = nullptr;
  const float* partners = nullptr;
  bool one_factor = false;
  bool centred = false;
  bool starts_early = false;  ///< as Step::launch_early() allows; only for kernels of one pass
  float* maps = nullptr;      ///< may be `images`
  int count = 0;
  /// The planes of volumes go to their spectra, and later on from them.
  enum class Part { whole, to_spectra, from_spectra } part = Part::whole;
  Complex* spectra = nullptr;  ///< in the order of the factors, and twice too large

  constexpr int nx() const { return x.length(); }
  constexpr int ny() const { return y.length(); }
  constexpr bool has_long_lines() const { return x.c != 0; }
  constexpr Int3 map_shape() const { return form == MapForm::extended ? image_shape : Int3{nx(), ny(), 1}; }
  constexpr int complex_rows() const { return real_runs(form, y.a) * y.b; }
  /// A column's values fill so many of its own places, and the rest those of the opposite frequency.
  constexpr int half_height() const { return (y.a + 1) / 2 * y.b; }
};

constexpr bool has_block_radices(const MapProblem& problem) {
  return std::max({problem.x.a, problem.x.b, problem.y.a, problem.y.b}) <= largest_block_radix;
}

/// The blocks with so much shared memory that a multiprocessor holds at once. CUDA takes 1 KiB more for each.
inline int resident_blocks(const Executor& executor, std::int64_t bytes, int most) {
  return static_cast<int>(std::clamp<std::int64_t>(executor.device().shared_bytes / (bytes + 1024), 1, most));
}

/// The complex numbers of one reference's factors.
Shape factor_shape(const MapProblem& problem, Split z);
/// Puts the half spectra of references into the order in which the kernels read them.
void arrange_factors(const Executor& executor, const MapProblem& problem, Split z, const Complex* spectra,
                     std::int64_t count, Complex* to);

/// Repeats the reference to fill an extended problem.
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

/// For splits into three rounds.
bool fits_long_lines(const Executor& executor, const MapProblem& problem);
std::int64_t long_line_scratch(const MapProblem& problem);
/// Three passes through memory. It takes no partners.
void correlate_long_lines(const Executor& executor, const MapProblem& problem, Complex* scratch);

/// Whether the device has clusters of blocks that hold an image, with its partner if there are any.
bool fits_one_cluster(const Executor& executor, const MapProblem& problem, bool partners);
/// One pass through memory.
void correlate_in_clusters(const Executor& executor, const MapProblem& problem);

/// Multiplies the spectra of planes as if they had been transformed along z too.
void multiply_along_z(const Executor& executor, const MapProblem& planes, Split z);

}  // namespace imgcache::detail
