// Three matrix products give the correlation at every shift and angle of the grid:
//  1. A particle's low frequencies, moved by each shift, times a Bessel basis, are the angular harmonics of
//  its
//     rings about that shift. Even harmonics come from the real parts alone, and odd ones from the imaginary.
//  2. For each harmonic, a sum over the rings with each template gives a Fourier series in the angle.
//  3. The series are summed at each angle, and the best shift is kept.

#include "align/grid.hpp"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

#include "align/ring_basis.cuh"
#include "align/seeds.cuh"
#include "common/matrix_product.hpp"
#include "image/batches.hpp"

namespace imgcache::detail {
namespace {

/// Writes [real, imaginary][row][frequency], with zeros past the band.
template <class Number>
struct ShiftParticles {
  const Complex* spectra;
  std::int64_t pitch;
  const Frequency* frequencies;
  int band;
  ShiftGrid shifts;
  int first_shift;
  Number* real;
  Number* imaginary;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    Complex value{0, 0};
    if (site.x < band) {
      const Complex by = shifts.at(first_shift + site.y);
      value = spectra[site.image * pitch + site.x] *
              unit_turn(frequencies[site.x].x * by.re + frequencies[site.x].y * by.im);
    }
    real[site.flat] = value.re;
    imaginary[site.flat] = value.im;
  }
};

/// The same for references, with the mean power of the ring of each frequency.
template <class Number>
struct ReadReferences {
  SpectrumTable table;
  const RingPower* rings;
  std::int64_t ring_count;
  float rings_per_cycle;
  const Frequency* frequencies;
  int band;
  Number* real;
  Number* imaginary;
  float* powers;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    Complex value{0, 0};
    if (site.x < band) {
      const Complex at{frequencies[site.x].x, frequencies[site.x].y};
      const Complex node = at * static_cast<float>(table.padded);
      value = table.of(site.image).at(node.re, node.im).value;
      const float ring = std::sqrt(squared(at)) * rings_per_cycle;
      const auto below = static_cast<int>(ring);
      const RingPower* const near = rings + site.image * ring_count + below;
      powers[site.flat] =
          near[0].power + (ring - static_cast<float>(below)) * (near[1].power - near[0].power);
    }
    real[site.flat] = value.re;
    imaginary[site.flat] = value.im;
  }
};

/// Writes [slot][real, imaginary][template][radius][real, imaginary]: the complex conjugate as a real matrix,
/// with each ring's area in it.
template <class Number>
struct MakeTemplates {
  const Number* rings;
  int references;
  int mirrors;
  int radii;
  int harmonics;
  float area_unit;
  Number* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const auto slot = static_cast<int>(site.image);
    const int harmonic = harmonic_in(slot, harmonics);
    const int reference = site.y / mirrors;
    Complex value{0, 0};
    if (reference < references) {
      const Number* const own = rings + ((std::int64_t{reference} * harmonics + slot) * radii + site.x) * 2;
      value = Complex{own[0], own[1]} *
              (area_unit * (static_cast<float>(site.x) + 0.5F) * (harmonic == 0 ? 1.0F : 2.0F));
      if (site.y % mirrors != 0) value = conj(value) * (harmonic % 2 != 0 ? -1.0F : 1.0F);
    }
    to[2 * site.flat] = site.z == 0 ? value.re : -value.im;
    to[2 * site.flat + 1] = site.z == 0 ? value.im : value.re;
  }
};

struct FillSeriesFactors {
  int harmonics;
  int angles;
  Complex* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    to[site.flat] = series_factors(site.x, harmonics, site.y, angles);
  }
};

/// Takes [particle][shift][angle][template].
struct KeepBestShifts {
  const float* scores;
  int size;  ///< angles times templates
  int first_shift;
  int shifts;
  BestShift* best;

  static constexpr int run = 512;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item) const {
    const std::int64_t runs = divide_up(size, run);
    const std::int64_t particle = item / runs;
    const int first = static_cast<int>(item % runs) * run + team.rank();
    const int count =
        static_cast<int>(divide_up(std::max(std::min(run - team.rank(), size - first), 0), Team::size));
    BestShift* const own = best + particle * size + first;
    // Apart, so that the CPU's loop is vectorised.
    float values[run / Team::size];
    int places[run / Team::size];
    for (int i = 0; i < count; ++i) {
      values[i] = first_shift == 0 ? dropped : own[i * Team::size].value;
      places[i] = first_shift == 0 ? 0 : own[i * Team::size].shift;
    }
    for (int shift = 0; shift < shifts; ++shift) {
      const float* const row = scores + (particle * shifts + shift) * size + first;
      for (int i = 0; i < count; ++i) {
        const float value = row[i * Team::size];
        places[i] += static_cast<int>(value > values[i]) * (first_shift + shift - places[i]);
        values[i] = value > values[i] ? value : values[i];
      }
    }
    for (int i = 0; i < count; ++i) own[i * Team::size] = {values[i], places[i]};
  }
};

/// Cuts only where the CPU's threads would, so the result is that of multiply(). A GPU, the only device with
/// float16, gets the whole product.
void multiply_in_slices(const Step& step, const MatrixProduct& whole) {
  const auto skip = [](Matrices& matrices, std::int64_t floats) {
    matrices.data = static_cast<const float*>(matrices.data) + floats;
  };
  constexpr std::int64_t products_a_nanosecond = 8;
  const std::int64_t row_time = divide_up(whole.columns * whole.depth, products_a_nanosecond);
  const std::int64_t parts = divide_up(whole.rows, whole.rows_together);
  if (whole.count >= parts) {
    return in_slices(step.executor(), whole.count, whole.rows * row_time,
                     [&](std::int64_t first, std::int64_t count) {
                       MatrixProduct slice = whole;
                       slice.count = count;
                       for (Matrices* matrices : {&slice.left, &slice.right, &slice.result})
                         skip(*matrices, first * matrices->stride);
                       multiply(step, slice);
                     });
  }
  in_slices(step.executor(), parts, whole.count * whole.rows_together * row_time,
            [&](std::int64_t first, std::int64_t count) {
              const std::int64_t row = first * whole.rows_together;
              MatrixProduct slice = whole;
              slice.rows = std::min(count * whole.rows_together, whole.rows - row);
              for (Matrices* matrices : {&slice.left, &slice.result}) skip(*matrices, row * matrices->pitch);
              multiply(step, slice);
            });
}

/// One step: all of a block of particles against all of a block of references.
template <class Number>
class PoseGrid {
 public:
  PoseGrid(Context& context, const SearchPlan& plan, const ParticleBlock& particles,
           const ReferenceBlock& references)
      : plan_(plan),
        particles_(particles),
        references_(references),
        band_(plan.bands.front().frequencies),
        depth_(round_up(band_, 8)),
        ring_size_(2 * std::int64_t{plan.radii}),
        templates_(round_up(references.count * plan.mirrors, half ? 32 : 1)),
        profile_size_(templates_ * plan.angles),
        step_(context),
        own_(step_.modify(particles.memory())),
        theirs_(step_.read(references.memory())),
        tables_(step_.read(plan.memory())) {
    choose_passes(context);
    const std::int64_t rows = std::max(particles_at_once_ * shifts_at_once_, references.count);
    const std::int64_t series_rows = particles_at_once_ * shifts_at_once_;
    basis_ = step_.scratch<Number>(2 * slots_at_once_ * ring_size_ * depth_);
    parts_ = step_.scratch<Number>(2 * rows * depth_);
    rings_ = step_.scratch<Number>(rows * plan.harmonics * ring_size_);
    template_rings_ = step_.scratch<Number>(plan.harmonics * 2 * templates_ * ring_size_);
    series_ = step_.scratch<Number>(series_rows * plan.harmonics * 2 * templates_);
    factors_ = step_.scratch<Complex>(half ? 0 : plan.angles * plan.harmonics);
    scores_ = step_.scratch<float>(half ? 0 : series_rows * profile_size_);
    best_ = step_.scratch<BestShift>(particles_at_once_ * profile_size_);
    powers_ = step_.scratch<float>(references.count * depth_);
    norms_ = step_.scratch<float>(particles.count * references.count);
    step_.begin();
  }

  void run(bool at_given_angles) {
    prepare_templates();
    for (std::int64_t first = 0; first < particles_.count; first += particles_at_once_) {
      const std::int64_t count = std::min(particles_at_once_, particles_.count - first);
      for (int shift = 0; shift < plan_.shifts.count(); shift += shifts_at_once_)
        score(first, count, shift, std::min(shifts_at_once_, plan_.shifts.count() - shift));
      const std::int64_t seeds = particles_.sizes.references * seeds_per_reference;
      for_each_team<64>(step_.executor(), count, profile_size_,
                        ChooseSeeds{best_.get(), norms_.get() + first * references_.count,
                                    static_cast<int>(references_.first), static_cast<int>(references_.count),
                                    static_cast<int>(templates_), plan_.mirrors, plan_.angles, plan_.shifts,
                                    at_given_angles, particles_.seeds.in(own_) + first * seeds, seeds});
    }
  }

 private:
  static constexpr bool half = sizeof(Number) == 2;

  /// How a particle's shifts are cut follows from the budget alone, so that threads do not change the result.
  void choose_passes(Context& context) {
    const std::int64_t slot_bytes = bytes_of<Number>(2 * ring_size_ * depth_);
    slots_at_once_ = static_cast<int>(
        std::clamp<std::int64_t>(items_within(context, Share::tables, slot_bytes), 1, plan_.harmonics / 2));
    const std::int64_t row_bytes =
        bytes_of<Number>(2 * depth_ + plan_.harmonics * (ring_size_ + 2 * templates_)) +
        bytes_of<float>(half ? 0 : profile_size_);
    const std::int64_t all = plan_.shifts.count();
    const std::int64_t most = step_.executor().kind() == DeviceKind::cuda ? all : 64;
    shifts_at_once_ = static_cast<int>(divide_up(
        all,
        divide_up(all, std::clamp<std::int64_t>(items_within(context, Share::tables, row_bytes), 1, most))));
    const std::int64_t limit =
        batch_limit(context, shifts_at_once_ * row_bytes + bytes_of<BestShift>(profile_size_));
    particles_at_once_ = divide_up(particles_.count, divide_up(particles_.count, limit));
  }

  /// From `parts_` to `rings_`. A basis that does not fit is made part by part, each time.
  void make_rings(std::int64_t rows, std::int64_t rows_together) {
    const int slots = plan_.harmonics / 2;
    for (int first = 0; first < slots; first += slots_at_once_) {
      const int count = std::min(slots_at_once_, slots - first);
      if (!has_basis_) {
        in_slices(step_.executor(), plan_.radii, 40 * depth_ * plan_.harmonics,
                  [&](std::int64_t radius, std::int64_t radii) {
                    for_each(step_.executor(), {depth_, radii}, 1,
                             RingBasis<Number>{plan_.frequencies(tables_), band_, static_cast<int>(depth_),
                                               plan_.radii, plan_.radius_step, first, count, basis_.get(),
                                               static_cast<int>(radius)});
                  });
      }
      multiply_in_slices(step_, {.rows = rows,
                                 .columns = count * ring_size_,
                                 .depth = depth_,
                                 .count = 2,
                                 .left = {parts_.get(), depth_, rows * depth_},
                                 .right = {basis_.get(), depth_, count * ring_size_ * depth_},
                                 .result = {rings_.get() + first * ring_size_, plan_.harmonics * ring_size_,
                                            slots * ring_size_},
                                 .half = half,
                                 .rows_together = rows_together});
    }
    has_basis_ = slots_at_once_ == slots;
  }

  void prepare_templates() {
    const Executor& executor = step_.executor();
    const Shape shape = particles_.sizes.shape;
    const std::int64_t count = references_.count;
    for_each(executor, {depth_}, count,
             ReadReferences<Number>{references_.table(theirs_), references_.rings(theirs_), ring_count(shape),
                                    static_cast<float>(1 / ring_width(shape)), plan_.frequencies(tables_),
                                    band_, parts_.get(), parts_.get() + count * depth_, powers_.get()});
    make_rings(count, 16);
    // With this, the sum over rings equals the sum over the half spectrum.
    const float area_unit =
        2 * two_pi * plan_.radius_step * plan_.radius_step / static_cast<float>(shape.size());
    for_each(executor, {plan_.radii, templates_, 2}, plan_.harmonics,
             MakeTemplates<Number>{rings_.get(), static_cast<int>(count), plan_.mirrors, plan_.radii,
                                   plan_.harmonics, area_unit, template_rings_.get()});
    multiply_in_slices(step_, {.rows = particles_.count,
                               .columns = count,
                               .depth = band_,
                               .left = {particles_.weights.in(own_), particles_.sizes.frequencies},
                               .right = {powers_.get(), depth_},
                               .result = {norms_.get(), count},
                               .rows_together = 1});
    if (!half)
      for_each(executor, {plan_.harmonics, plan_.angles}, 1,
               FillSeriesFactors{plan_.harmonics, plan_.angles, factors_.get()});
  }

  void score(std::int64_t first, std::int64_t count, int first_shift, int shifts) {
    const Executor& executor = step_.executor();
    const std::int64_t rows = count * shifts;
    const std::int64_t pitch = particles_.sizes.frequencies;
    for_each(
        executor, {depth_, shifts}, count,
        ShiftParticles<Number>{particles_.spectra.in(own_) + first * pitch, pitch, plan_.frequencies(tables_),
                               band_, plan_.shifts, first_shift, parts_.get(), parts_.get() + rows * depth_});
    make_rings(rows, shifts);
    const std::int64_t terms = 2 * std::int64_t{plan_.harmonics};
    multiply_in_slices(step_, {.rows = rows,
                               .columns = 2 * templates_,
                               .depth = ring_size_,
                               .count = plan_.harmonics,
                               .left = {rings_.get(), plan_.harmonics * ring_size_, ring_size_},
                               .right = {template_rings_.get(), ring_size_, 2 * templates_ * ring_size_},
                               .result = {series_.get(), terms * templates_, 2 * templates_},
                               .half = half,
                               .rows_together = shifts});
    if constexpr (half) {
      sum_series_on_tensor_cores(executor,
                                 {series_.get(), static_cast<int>(count), first_shift, shifts,
                                  plan_.harmonics, static_cast<int>(templates_)},
                                 plan_.angles, best_.get());
    } else {
      multiply_in_slices(step_, {.rows = plan_.angles,
                                 .columns = templates_,
                                 .depth = terms,
                                 .count = rows,
                                 .left = {factors_.get(), terms},
                                 .right = {series_.get(), templates_, terms * templates_},
                                 .result = {scores_.get(), templates_, profile_size_},
                                 .right_as_it_is = true,
                                 .rows_together = plan_.angles});
      for_each_team<128>(
          executor, count * divide_up(profile_size_, KeepBestShifts::run), shifts * KeepBestShifts::run / 4,
          KeepBestShifts{scores_.get(), static_cast<int>(profile_size_), first_shift, shifts, best_.get()});
    }
  }

  const SearchPlan& plan_;
  const ParticleBlock& particles_;
  const ReferenceBlock& references_;
  int band_;
  std::int64_t depth_;
  std::int64_t ring_size_;
  std::int64_t templates_;
  std::int64_t profile_size_;
  int slots_at_once_ = 0;
  int shifts_at_once_ = 0;
  std::int64_t particles_at_once_ = 0;
  bool has_basis_ = false;

  Step step_;
  Step::Ref<float> own_;
  Step::Ref<const float> theirs_;
  Step::Ref<const float> tables_;
  Step::Ref<Number> basis_, parts_, rings_, template_rings_, series_;
  Step::Ref<Complex> factors_;
  Step::Ref<float> scores_, powers_, norms_;
  Step::Ref<BestShift> best_;
};

}  // namespace

void search_grid(Context& context, const SearchPlan& plan, const ParticleBlock& particles,
                 const ReferenceBlock& references, bool at_given_angles) {
#ifdef __CUDACC__
  if (!plan.exact && context.device().kind() == DeviceKind::cuda)
    return PoseGrid<__half>(context, plan, particles, references).run(at_given_angles);
#endif
  PoseGrid<float>(context, plan, particles, references).run(at_given_angles);
}

}  // namespace imgcache::detail
