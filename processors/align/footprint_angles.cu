#include "align/footprint_angles.hpp"

#include "common/operand.hpp"
#include "device/launch.cuh"
#include "image/batches.hpp"
#include "peaks/maxima.hpp"

namespace imgcache::detail {
namespace {

/// Puts weighted coefficients back into half spectra, with the centre pixel in the middle again.
struct Scatter {
  const Complex* spectra;
  const Frequency* frequencies;
  int kept;
  Int3 shape;
  Complex* to;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    const Int3 centre{shape.x / 2, shape.y / 2};
    const int bins = (centre.x + 1) * shape.y;
    Complex* const spectrum = to + image * bins;
    for (int bin = team.rank(); bin < bins; bin += Team::size) spectrum[bin] = {0, 0};
    team.synchronize();
    for (int i = team.rank(); i < kept; i += Team::size) {
      const Frequency at = frequencies[i];
      const Complex value = spectra[image * kept + i] * unit_turn(-at.x * static_cast<float>(centre.x) -
                                                                  at.y * static_cast<float>(centre.y));
      spectrum[at.bin] = value;
      if (at.x == 0) spectrum[bins - at.bin] = conj(value);
    }
  }
};

/// The spectrum of ccfx() of two footprints. A mirror image's footprint runs backwards, which conjugates.
struct RingProducts {
  const Complex* particles;
  const Complex* references;
  int columns;
  int radii;
  int reference_count;
  int mirrors;
  Complex* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const std::int64_t size = std::int64_t{columns} * radii;
    const Complex* a = particles + site.image * size + site.x;
    const Complex* b = references + site.y * size + site.x;
    // Not as sums with b's real and imaginary parts, for which GCC 12 loads a ring past the last.
    Complex direct{0, 0};
    Complex mirrored{0, 0};
    for (int ring = 0; ring < radii; ++ring, a += columns, b += columns) {
      direct = direct + *a * conj(*b);
      mirrored = mirrored + *a * *b;
    }
    Complex* const out = to + (site.image * reference_count + site.y) * mirrors * columns + site.x;
    out[0] = direct;
    if (mirrors == 2) out[columns] = mirrored;
  }
};

struct SetAngles {
  const Maximum* maxima;
  float radians_per_step;
  Candidate* seeds;
  std::int64_t seeds_per_particle;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    seeds[site.image * seeds_per_particle + site.y * seeds_per_reference + site.x].angle =
        maxima[site.flat].dx * radians_per_step;
  }
};

}  // namespace

/// A step's way from images to their rings.
class FootprintRings::Maker {
 public:
  Maker(Step& step, const FootprintRings& rings, Shape shape, std::int64_t count)
      : step_(step),
        rings_(rings),
        shape_(shape),
        count_(count),
        block_(step.modify(rings.arrays_.memory())),
        levels_(step.scratch<Levels>(count)),
        masked_(step.scratch<float>(count * shape.size())),
        footprints_(step.scratch<float>(count * rings.geometry_.result().size())),
        footprinter_(step, rings.geometry_, count),
        forward_(step, {rings.geometry_.result().nx}, count * rings.geometry_.result().ny) {}

  void run(const Pixels& images, const Mask& mask, std::int64_t first) const {
    find_levels(step_.executor(), images, count_, mask, Zero::rim, levels_.get());
    write_masked(step_.executor(), images, count_, levels_.get(),
                 {.mask = mask, .shape = shape_, .factor = 1 / mask.radius}, masked_.get());
    footprinter_.run({masked_.get(), to_int3(shape_)}, footprints_.get());
    forward_(footprints_.get(),
             rings_.rings_.in(block_) + first * spectrum_shape(rings_.geometry_.result()).size());
  }

 private:
  const Step& step_;
  const FootprintRings& rings_;
  Shape shape_;
  std::int64_t count_;
  Step::Ref<float> block_;
  Step::Ref<Levels> levels_;
  Step::Ref<float> masked_;
  Step::Ref<float> footprints_;
  Footprinter footprinter_;
  ForwardFft forward_;
};

FootprintRings::FootprintRings(Context& context, Shape shape, std::int64_t count)
    : geometry_(shape, {}),
      count_(count),
      rings_(arrays_.add<Complex>(count * spectrum_shape(geometry_.result()).size())) {
  arrays_.create(context);
}

std::int64_t FootprintRings::bytes_for_each(Shape shape) {
  return FootprintGeometry(shape, {}).scratch_bytes() + 6 * spectrum_bytes(shape);
}

FootprintRings FootprintRings::of_references(Context& context, const Stack& references,
                                             const Preprocessor& preprocessor) {
  const Shape shape = preprocessor.shape;
  FootprintRings rings(context, shape, references.size());
  for_each_batch(context, references, nullptr, batch_limit(context, bytes_for_each(shape)),
                 [&](const Batch& batch) {
                   Step step(context);
                   const Operand images(step, batch.images, false);
                   const Maker maker(step, rings, shape, batch.images.count);
                   step.begin();
                   maker.run(images.pixels(), preprocessor.mask, batch.position);
                 });
  return rings;
}

FootprintRings FootprintRings::of_particles(Context& context, const ParticleBlock& particles,
                                            const Preprocessor& preprocessor, const SearchPlan& plan) {
  const Shape shape = preprocessor.shape;
  const std::int64_t bins = spectrum_shape(shape).size();
  const std::int64_t kept = particles.sizes.frequencies;
  Mask mask = preprocessor.mask;
  mask.radius = std::min(mask.radius + plan.max_shift,
                         std::floor(static_cast<float>(std::min(shape.nx, shape.ny)) / 2));
  FootprintRings rings(context, shape, particles.count);
  in_batches(context, particles.count, batch_limit(context, bytes_for_each(shape)),
             [&](std::int64_t first, std::int64_t count) {
               Step step(context);
               const auto own = step.read(particles.memory());
               const auto tables = step.read(plan.memory());
               const auto spectra = step.scratch<Complex>(count * bins);
               const auto images = step.scratch<float>(count * shape.size());
               const InverseFft inverse(step, shape, count);
               const Maker maker(step, rings, shape, count);
               step.begin();
               for_each_team(step.executor(), count, 2 * bins,
                             Scatter{particles.spectra.in(own) + first * kept, plan.frequencies(tables),
                                     static_cast<int>(kept), to_int3(shape), spectra.get()});
               inverse(spectra.get(), images.get());
               maker.run({images.get(), to_int3(shape)}, mask, first);
             });
  return rings;
}

void FootprintRings::find_angles(Context& context, const FootprintRings& references,
                                 std::int64_t first_reference, int mirrors,
                                 const ParticleBlock& particles) const {
  const Shape circle{geometry_.result().nx};
  const Int3 size = to_int3(spectrum_shape(geometry_.result()));
  const std::int64_t templates = references.count_ * mirrors;
  const std::int64_t seeds = particles.sizes.references * seeds_per_reference;
  in_batches(
      context, count_, batch_limit(context, 3 * templates * spectrum_bytes(circle)),
      [&](std::int64_t first, std::int64_t count) {
        Step step(context);
        const auto ours = step.read(arrays_.memory());
        const auto theirs = step.read(references.arrays_.memory());
        const auto block = step.modify(particles.memory());
        const auto products = step.scratch<Complex>(count * templates * size.x);
        const auto by_angle = step.scratch<float>(count * templates * circle.nx);
        const auto maxima = step.scratch<Maximum>(count * templates);
        const InverseFft inverse(step, circle, count * templates);
        step.begin();
        const Executor& executor = step.executor();
        for_each(executor, {size.x, references.count_}, count,
                 RingProducts{rings_.in(ours) + first * size.size(), references.rings_.in(theirs), size.x,
                              size.y, static_cast<int>(references.count_), mirrors, products.get()});
        inverse(products.get(), by_angle.get());
        find_maxima(executor, by_angle.get(), circle, count * templates, {}, maxima.get());
        for_each(executor, {mirrors, references.count_}, count,
                 SetAngles{maxima.get(), two_pi / 2 / static_cast<float>(circle.nx),
                           particles.seeds.in(block) + first * seeds + first_reference * seeds_per_reference,
                           seeds});
      });
}

}  // namespace imgcache::detail
