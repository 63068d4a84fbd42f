#include "correlation/correlator.hpp"

#include <numeric>

namespace imgcache::detail {

Correlator::Correlator(Step& step, Shape shape, Domain domain, std::int64_t count, std::int64_t references,
                       Domain reference_domain)
    : step_(step),
      shape_(shape),
      count_(count),
      references_(references),
      tuned_(domain == Domain::real ? tuned_problem(step.executor(), shape, count) : std::nullopt) {
  const bool real_references = references > 0 && reference_domain == Domain::real;
  real_partners_ = tuned_ && real_references && references == count;
  if (domain == Domain::real && real_references && references == 1 && !tuned_) {
    tuned_ = extended_problem(step.executor(), shape, count);
    if (tuned_) shape = {tuned_->nx(), tuned_->ny()};
    if (tuned_) extended_ = step.scratch<float>(shape.size());
  }
  const std::int64_t bins = spectrum_shape(shape).size();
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
  if (domain != Domain::real || shape.nx % 2 == 0) return;
  const std::pair quicker{ForwardFft(step, shape, count, true), InverseFft(step, shape, count, true)};
  if (!quicker.first.mixes() && !quicker.second.mixes()) return;
  mixed_.emplace(quicker);
  powers_ = step.scratch<Powers>(count * measured_parts(shape));
}

bool Correlator::can_centre() const {
  const auto odd = [](std::int64_t length) { return length > 1 && length % 2 != 0; };
  return (tuned_ && tuned_->crops) || !(odd(shape_.nx) || odd(shape_.ny) || odd(shape_.nz));
}

void Correlator::run(const float* images, const float* references, bool centred, float* maps) const {
  if (tuned_ && tuned_->crops) {
    extend_reference(step_.executor(), *tuned_, references, std::exchange(centred, false), extended_.get());
    references = extended_.get();
  }
  if (forward_references_) {
    (*forward_references_)(references, reference_spectra_.get());
    references = reinterpret_cast<const float*>(reference_spectra_.get());
  }
  if (!inverse_) return run_tuned(images, references, centred, maps);
  const Factor factor{reinterpret_cast<const Complex*>(references), references_ == 1, centred};
  if (images != maps && try_mixed(images, factor, maps)) return;
  Complex* const spectra = spectra_.get();
  if (forward_) (*forward_)(images, spectra);
  multiply_spectra(step_.executor(), forward_ ? spectra : reinterpret_cast<const Complex*>(images), factor,
                   spectra, shape_, count_);
  (*inverse_)(spectra, maps);
}

bool Correlator::try_mixed(const float* images, const Factor& factor, float* maps) const {
  if (!mixed_) return false;
  mixed_->first(images, spectra_.get());
  multiply_spectra(step_.executor(), spectra_.get(), factor, spectra_.get(), shape_, count_, powers_.get());

  // An image then gets from its neighbour at most 16 times its own rounding errors.
  constexpr double widest_ratio = 16 * 16;
  const std::int64_t parts = measured_parts(shape_);
  const std::vector<Powers> powers = step_.download(powers_.get(), count_ * parts);
  Powers least{HUGE_VAL, HUGE_VAL};
  Powers most{0, 0};
  for (auto first = powers.begin(); first != powers.end(); first += parts) {
    const Powers own = std::accumulate(first, first + parts, Powers{0, 0});
    if (!std::isfinite(own.before + own.after)) return false;
    least = {std::min(least.before, own.before), std::min(least.after, own.after)};
    most = {std::max(most.before, own.before), std::max(most.after, own.after)};
  }
  if (!(most.before < widest_ratio * least.before && most.after < widest_ratio * least.after)) return false;
  mixed_->second(spectra_.get(), maps);
  return true;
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
