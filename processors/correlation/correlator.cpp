#include "correlation/correlator.hpp"

#include "common/pixels.hpp"
#include "correlation/fused_columns.hpp"

namespace imgcache::detail {

Correlator::Correlator(Step& step, Shape shape, Domain domain, std::int64_t count)
    : step_(step),
      shape_(shape),
      count_(count),
      fused_(domain == Domain::real && can_fuse_columns(step.executor().kind(), shape)),
      spectra_(step.scratch<Complex>(count * spectrum_shape(shape).size())),
      inverse_(step, fused_ ? Shape{shape.nx} : shape, fused_ ? count * shape.ny : count) {
  if (domain == Domain::real)
    forward_.emplace(step, fused_ ? Shape{shape.nx} : shape, fused_ ? count * shape.ny : count);
}

void Correlator::run(const float* images, const Factor& factor, float* maps) const {
  Complex* const spectra = spectra_.get();
  if (forward_) (*forward_)(images, spectra);
  if (fused_) {
    correlate_columns(step_.executor(), spectra, factor, shape_, count_);
  } else {
    multiply_spectra(step_.executor(), forward_ ? spectra : reinterpret_cast<const Complex*>(images), factor,
                     spectra, shape_, count_);
  }
  inverse_(spectra, maps);
}

}  // namespace imgcache::detail
