#pragma once

#include <optional>

#include "common/pixels.hpp"
#include "correlation/correlator.hpp"
#include "footprint/polar.hpp"

namespace imgcache::detail {

/// The sizes that a footprint passes through.
struct FootprintGeometry {
  FootprintGeometry(Shape image, const FootprintOptions& options);

  Shape result() const { return grid ? grid->shape : clipped; }
  /// For one image.
  std::int64_t scratch_bytes() const { return 3 * spectrum_bytes(padded); }

  Shape padded;
  Shape clipped;
  std::optional<PolarGrid> grid;
};

/// A step's computation of `count` footprints.
class Footprinter {
 public:
  Footprinter(Step& step, const FootprintGeometry& geometry, std::int64_t count);

  /// After Step::begin().
  void run(const Pixels& images, float* to) const;

 private:
  const Step& step_;
  const FootprintGeometry& geometry_;
  std::int64_t count_;
  Step::Ref<float> maps_;
  Step::Ref<float> edge_means_;
  Step::Ref<Complex> directions_;
  Correlator correlator_;
};

}  // namespace imgcache::detail
