#pragma once

#include <optional>

#include "correlation/tuned_maps.hpp"

// The one place that chooses the kernels of correlation maps, and so of footprints and Fourier filters.

namespace imgcache::detail {

enum class ReferenceForm {
  pixels,
  spectra,
  factors,  ///< in the order of the tuned kernels
};

/// The maps of `count` images.
struct MapTask {
  Shape shape;
  Domain domain = Domain::real;
  std::int64_t count = 1;
  /// 0 for the autocorrelation, or 1, or `count`.
  std::int64_t references = 0;
  ReferenceForm reference_form = ReferenceForm::spectra;
  /// For the autocorrelation of smaller images that are padded with zeros, and may be padded further.
  std::optional<Shape> unpadded{};
  /// With that: the caller has a kernel of its own for a map that is in shared memory.
  bool ends_in_block = false;
};

struct KernelChoice {
  enum class Kind {
    library,     ///< cuFFT or FFTW, a product, and the inverse
    blocks,      ///< whole_image.cuh
    tiles,       ///< image_tiles.cuh
    long_lines,  ///< long_lines.cu
    clusters,    ///< clusters.cu
  };

  Kind kind = Kind::library;
  MapProblem problem{};        ///< the sizes, unless it is the library
  bool real_partners = false;  ///< the kernel transforms the references too
  Split z{1, 1};               ///< of volumes, whose planes are the problem's images

  bool is_tuned() const { return kind != Kind::library; }
  /// The one reference is needed as pixels, and is repeated to fill a larger map.
  bool extends() const { return problem.form == MapForm::extended; }
};

/// Extended problems and long lines need more memory than the library, and are chosen only if the `budget`
/// has room for them, or the references are factors already.
KernelChoice choose_kernels(const Executor& executor, const MapTask& task, std::int64_t budget = INT64_MAX);

}  // namespace imgcache::detail
