#pragma once

#include <optional>

#include "common/pixels.hpp"
#include "correlation/correlator.hpp"
#include "footprint/polar.hpp"

namespace imgcache::detail {

/// The sizes that a footprint passes through.
struct FootprintGeometry {
  FootprintGeometry(Shape its_image, const FootprintOptions& options);

  Shape result() const { return grid ? grid->shape : clipped; }
  /// For one image.
  std::int64_t scratch_bytes() const { return 3 * spectrum_bytes(padded); }

  /// Whether there are rings, and no sample of them needs a pixel beyond the maps.
  bool rings_lie_within() const;

  Shape image;
  Shape padded;
  Shape clipped;
  std::optional<PolarGrid> grid;
};

/// A step's computation of `count` footprints.
class Footprinter {
 public:
  Footprinter(Step& step, const FootprintGeometry& geometry, std::int64_t count, bool texture = false);

  /// After Step::begin().
  void run(const Pixels& images, float* to) const;

 private:
  bool in_blocks() const { return choice_.kind == KernelChoice::Kind::blocks; }
  void correlate(const Pixels& images) const;
  MapProblem problem_for(const Pixels& images) const;

  const Step& step_;
  const FootprintGeometry& geometry_;
  std::int64_t count_;
  KernelChoice choice_;
  Shape map_shape_;  ///< the padded one, or a larger one that the tuned kernels take
  Step::Ref<float> maps_;
  Step::Ref<Complex> spectra_;
  Step::Ref<float> edge_means_;
  Step::Ref<Complex> directions_;
  std::optional<Correlator> correlator_;
};

/// For a problem that fits one block, and rings that lie within.
void footprints_in_blocks(const Executor& executor, const MapProblem& problem,
                          const FootprintGeometry& geometry, const Complex* directions, float* to);

}  // namespace imgcache::detail
