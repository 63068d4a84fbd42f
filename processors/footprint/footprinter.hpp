#pragma once

#include <optional>

#include "common/pixels.hpp"
#include "fft/plans.hpp"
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
  Step::Ref<Complex> spectra_;
  Step::Ref<float> edge_means_;
  Step::Ref<Complex> directions_;
  ForwardFft forward_;
  InverseFft inverse_;
};

}  // namespace imgcache::detail
