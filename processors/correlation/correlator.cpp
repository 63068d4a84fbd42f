#include "correlation/correlator.hpp"

#include <numeric>

#include "cache/store.hpp"

namespace imgcache::detail {

Correlator::Correlator(Step& step, const MapTask& task)
    : step_(step),
      shape_(task.shape),
      count_(task.count),
      references_(task.references),
      choice_(choose_kernels(step.executor(), task, step.context().store->budget())),
      reference_spectra_(step, task, choice_),
      arranges_(references_ > 0 && !choice_.real_partners && task.reference_form != ReferenceForm::factors) {
  const MapProblem& problem = choice_.problem;
  const Shape shape = task.shape;
  const std::int64_t bins = spectrum_shape(shape).size();
  if (choice_.is_tuned()) {
    if (choice_.kind == KernelChoice::Kind::tiles)
      tiles_ = step.scratch<Complex>(tile_scratch(step.executor(), problem, choice_.real_partners));
    if (choice_.kind == KernelChoice::Kind::long_lines)
      patches_ = step.work_area(bytes_of<Complex>(long_line_scratch(problem)));
    if (shape.rank() == 3) spectra_ = step.scratch<Complex>(count_ * bins);
    if (arranges_) factors_ = step.scratch<Complex>(references_ * factor_shape(problem, choice_.z).size());
    return;
  }
  const std::int64_t count = task.count;
  spectra_ = step.scratch<Complex>(count * bins);
  if (task.domain == Domain::real) forward_.emplace(step, shape, count);
  inverse_.emplace(step, shape, count);
  if (task.domain != Domain::real || shape.nx % 2 == 0) return;
  const std::pair quicker{ForwardFft(step, shape, count, true), InverseFft(step, shape, count, true)};
  if (!quicker.first.mixes() && !quicker.second.mixes()) return;
  mixed_.emplace(quicker);
  powers_ = step.scratch<Powers>(count * measured_parts(shape));
}

bool Correlator::can_centre() const {
  const auto odd = [](std::int64_t length) { return length > 1 && length % 2 != 0; };
  return choice_.is_tuned() || !(odd(shape_.nx) || odd(shape_.ny) || odd(shape_.nz));
}

void Correlator::run(const float* images, const float* references, bool centred, float* maps) const {
  if (choice_.is_tuned()) return run_tuned(images, references, centred, maps);
  const Factor factor{reference_spectra_(references, centred), references_ == 1, centred};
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
  const std::int64_t parts = measured_parts(shape_);
  std::vector<Powers> powers(count_ * parts);
  // Nearly all batches pass the check, so the device does not wait for it.
  step_.download_during(powers.data(), powers_.get(), bytes_of<Powers>(count_ * parts),
                        [&] { mixed_->second(spectra_.get(), maps); });

  Powers least{HUGE_VAL, HUGE_VAL};
  Powers most{0, 0};
  for (auto first = powers.begin(); first != powers.end(); first += parts) {
    const Powers own = std::accumulate(first, first + parts, Powers{0, 0});
    if (!std::isfinite(own.before + own.after)) return false;
    least = {std::min(least.before, own.before), std::min(least.after, own.after)};
    most = {std::max(most.before, own.before), std::max(most.after, own.after)};
  }
  // An image then gets from its neighbour at most 16 times its own rounding errors.
  constexpr double widest_ratio = 16 * 16;
  return most.before < widest_ratio * least.before && most.after < widest_ratio * least.after;
}

void Correlator::run_tuned(const float* images, const float* references, bool centred, float* maps) const {
  MapProblem problem = choice_.problem;
  problem.images = images;
  problem.one_factor = references_ == 1;
  problem.centred = centred && !choice_.extends();
  problem.maps = maps;

  if (choice_.real_partners) {
    problem.partners = references;
  } else if (arranges_) {
    arrange_factors(step_.executor(), problem, choice_.z, reference_spectra_(references, centred),
                    references_, factors_.get());
    problem.factors = factors_.get();
  } else {
    problem.factors = reinterpret_cast<const Complex*>(references);
  }
  const Executor& executor = step_.executor();
  const auto run_part = [&](MapProblem::Part part) {
    using enum KernelChoice::Kind;
    problem.part = part;
    if (choice_.kind == tiles) return correlate_in_tiles(executor, problem, tiles_.get());
    if (choice_.kind == long_lines)
      return correlate_long_lines(executor, problem, reinterpret_cast<Complex*>(patches_.get()));
    step_.launch_early([&](bool early) {
      problem.starts_early = early;
      if (choice_.kind == blocks) return correlate_in_blocks(executor, problem);
#if IMGCACHE_HAS_CUDA
      correlate_in_clusters(executor, problem);
#endif
    });
  };
  if (shape_.rank() < 3) return run_part(MapProblem::Part::whole);
  problem.spectra = spectra_.get();
  run_part(MapProblem::Part::to_spectra);
  multiply_along_z(step_.executor(), problem, choice_.z);
  run_part(MapProblem::Part::from_spectra);
}

}  // namespace imgcache::detail
