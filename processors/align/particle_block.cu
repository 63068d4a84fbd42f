#include "align/particle_block.hpp"

#include "core/interruption.hpp"
#include "device/launch.cuh"
#include "fft/plans.hpp"
#include "particles/centred_images.hpp"

namespace imgcache::detail {
namespace {

struct Weigh {
  const Complex* half_spectra;
  std::int64_t bins;
  const Frequency* frequencies;
  int all;
  int kept;
  float wanted_power;
  const CtfTerms* ctfs;
  CtfMode mode;
  Complex* spectra;
  float* weights;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    const Complex* const spectrum = half_spectra + image * bins;
    const CtfTerms ctf = mode == CtfMode::none ? CtfTerms{} : ctfs[image];
    const bool premultiplied = mode != CtfMode::none && ctf.correction == CtfCorrection::premultiplied;
    Complex sums{0, 0};  // the power, and the share of it that premultiplying has left
    for (int i = team.rank(); i < all; i += Team::size) {
      const Frequency at = frequencies[i];
      sums = sums + Complex{squared(spectrum[at.bin] * at.gain),
                            premultiplied ? ctf.weights(mode, at.x, at.y).model : 1.0F};
    }
    sums = team.reduce(sums, Plus());
    const float scale =
        sums.re > 0 ? std::sqrt(wanted_power * sums.im / static_cast<float>(all) / sums.re) : 0.0F;

    for (int i = team.rank(); i < kept; i += Team::size) {
      const Frequency at = frequencies[i];
      const auto by = mode == CtfMode::none ? CtfTerms::Weights{1, 1} : ctf.weights(mode, at.x, at.y);
      spectra[image * kept + i] = spectrum[at.bin] * (scale * at.gain * at.gain * by.particle);
      weights[image * kept + i] = at.gain * at.gain * by.model;
    }
  }
};

}  // namespace

ParticleBlock::ParticleBlock(Context& context, const Piece& images, std::span<const ParticleTerms> terms,
                             const Preprocessor& preprocessor, const SearchPlan& plan, const Sizes& its_sizes)
    : count(images.count),
      sizes(its_sizes),
      levels(arrays_.add<Levels>(count)),
      pixels(arrays_.add<float>(count * sizes.shape.size())),
      spectra(arrays_.add<Complex>(count * sizes.frequencies)),
      weights(arrays_.add<float>(count * sizes.frequencies)),
      seeds(arrays_.add<Candidate>(count * sizes.references * seeds_per_reference)),
      candidates(arrays_.add<Candidate>(count * sizes.candidates)),
      floors(arrays_.add<float>(count * sizes.candidates)) {
  arrays_.create(context);
  const std::int64_t bins = spectrum_shape(sizes.shape).size();
  const std::vector<CtfTerms> ctfs = preprocessor.ctfs(terms);
  Step step(context);
  const CentredImages operand(step, images, terms);
  const auto block = step.overwrite(memory());
  const auto tables = step.read(plan.memory());
  const auto half_spectra = step.scratch<Complex>(count * bins);
  const auto ctf_table = step.scratch<CtfTerms>(std::ssize(ctfs));
  const ForwardFft forward(step, sizes.shape, count);
  step.begin();

  const Mask reach = reach_of(preprocessor.mask, plan);
  const Executor& executor = step.executor();
  if (!ctfs.empty()) step.upload(ctf_table.get(), ctfs);
  const Pixels centred = operand.fetch();
  find_levels(executor, centred, count, reach, Zero::inside, levels.in(block));
  write_masked(executor, centred, count, levels.in(block),
               {.mask = reach, .shape = sizes.shape, .centre_first = true, .factor = preprocessor.sign()},
               pixels.in(block));
  Interruption::check();
  forward(pixels.in(block), half_spectra.get());
  Interruption::check();
  for_each_team(executor, count, 4 * bins,
                Weigh{half_spectra.get(), bins, plan.frequencies(tables), plan.frequency_count,
                      static_cast<int>(sizes.frequencies), plan.particle_power, ctf_table.get(),
                      preprocessor.ctf_mode, spectra.in(block), weights.in(block)});
}

}  // namespace imgcache::detail
