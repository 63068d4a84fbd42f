#include "correlation/correlator.hpp"

namespace imgcache::detail {

Correlator::Correlator(Step& step, Shape shape, Domain domain, std::int64_t count, std::int64_t references,
                       Domain reference_domain)
    : step_(step),
      shape_(shape),
      count_(count),
      references_(references),
      tuned_(domain == Domain::real ? tuned_problem(step.executor(), shape, count) : std::nullopt) {
  const std::int64_t bins = spectrum_shape(shape).size();
  const bool real_references = references > 0 && reference_domain == Domain::real;
  real_partners_ = tuned_ && real_references && references == count;
  if (real_references && !real_partners_) {
    reference_spectra_ = step.scratch<Complex>(references * bins);
    forward_references_.emplace(step, shape, references);
  }
  if (tuned_) {
    // A few images would leave most multiprocessors idle.
    in_blocks_ = !real_partners_ && fits_one_block(step.executor(), *tuned_) &&
                 2 * count > step.executor().device().multiprocessors;
    if (!in_blocks_) spectra_ = step.scratch<Complex>(tile_scratch(step.executor(), *tuned_, real_partners_));
    if (references > 0 && !real_partners_) factors_ = step.scratch<Complex>(references * bins);
    return;
  }
  spectra_ = step.scratch<Complex>(count * bins);
  if (domain == Domain::real) forward_.emplace(step, shape, count);
  inverse_.emplace(step, shape, count);
}

void Correlator::run(const float* images, const float* references, bool centred, float* maps) const {
  if (forward_references_) {
    (*forward_references_)(references, reference_spectra_.get());
    references = reinterpret_cast<const float*>(reference_spectra_.get());
  }
  if (!inverse_) return run_tuned(images, references, centred, maps);
  Complex* const spectra = spectra_.get();
  if (forward_) (*forward_)(images, spectra);
  multiply_spectra(step_.executor(), forward_ ? spectra : reinterpret_cast<const Complex*>(images),
                   {reinterpret_cast<const Complex*>(references), references_ == 1, centred}, spectra, shape_,
                   count_);
  (*inverse_)(spectra, maps);
}

void Correlator::run_tuned(const float* images, const float* references, bool centred, float* maps) const {
  MapProblem problem = tuned_.value_or(MapProblem());
  problem.images = images;
  problem.one_factor = references_ == 1;
  problem.centred = centred;
  problem.maps = maps;

  if (real_partners_) {
    problem.partners = references;
  } else if (references_ > 0) {
    arrange_factors(step_.executor(), problem, reinterpret_cast<const Complex*>(references), references_,
                    factors_.get());
    problem.factors = factors_.get();
  }
  if (in_blocks_) return correlate_in_blocks(step_.executor(), problem);
  correlate_in_tiles(step_.executor(), problem, spectra_.get());
}

}  // namespace imgcache::detail
