// Three matrix products give the likelihood of every class at every shift and angle:
//  1. The disc about each shift, times the basis, gives a particle's coefficients there.
//  2. For each order, a sum over its coefficients with each template gives a Fourier series in the angle.
//  3. The series are summed at each angle.

#include "classify/pose_weights.hpp"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

#include "classify/best_poses.cuh"
#include "classify/draw_sums.cuh"
#include "classify/search_images.hpp"
#include "common/matrix_product.hpp"
#include "common/zeros.cuh"
#include "core/interruption.hpp"
#include "image/batches.hpp"

namespace imgcache::detail {
namespace {

/// Enough to find a molecule's centre, and few enough for the fewest orders.
constexpr int coarse_shells = 13;

/// As far apart as the band's detail allows.
int stride_for(const DiscGrid& grid, int shells) {
  return std::max(static_cast<int>(0.2 + static_cast<double>(grid.basis.shells) / shells), 1);
}

/// The radius, in strides, of the shifts about the coarse stage's best.
constexpr double window_radius = 2.3;

bool needs_coarse_stage(const DiscGrid& grid, int shells) {
  const int stride = stride_for(grid, shells);
  return stride < stride_for(grid, coarse_shells) && grid.reach > window_radius * stride;
}

/// Those within a circle, or else all of the grid's, to its very edge.
PoseWeights::Stage stage_of(Context& context, const DiscGrid& grid, int shells, bool in_circle) {
  const int stride = stride_for(grid, shells);
  const int most = in_circle ? static_cast<int>(window_radius) : (grid.reach + (stride - 1) / 2) / stride;
  const auto along = [&](int index) { return std::clamp(index * stride, -grid.reach, grid.reach); };
  std::vector<GridPoint> shifts(1);
  for (int y = -most; y <= most; ++y) {
    for (int x = -most; x <= most; ++x) {
      if ((x != 0 || y != 0) && (!in_circle || std::hypot(x, y) <= window_radius))
        shifts.push_back({along(x), along(y)});
    }
  }
  return {DiscBand(context, grid.basis, shells), stride, shifts};
}

/// What one stage needs for all parts of a step.
template <class Number>
struct StageTables {
  StageTables(Step& step, const PoseWeights::Stage& of, std::int64_t shift_count, std::int64_t count)
      : stage(of),
        shifts(static_cast<int>(shift_count)),
        block(step.read(of.band.memory())),
        offsets(step.scratch<GridPoint>(std::ssize(of.shifts))),
        matrix(step.scratch<Number>(is_half ? matrix_size() : 0)),
        templates(step.scratch<Number>(8 * count * of.band.sizes().columns())),
        powers(step.scratch<float>(of.band.sizes().shells * count)) {}

  static constexpr bool is_half = sizeof(Number) == 2;
  std::int64_t matrix_size() const {
    return std::int64_t{2} * stage.band.sizes().columns() * stage.band.sizes().points;
  }
  BandTables band() const { return stage.band.in(block); }

  void fill(const Step& step, const Templates& all) const {
    const BandTables tables = band();
    step.upload(offsets.get(), stage.shifts);
    if (is_half)
      for_each(step.executor(), {matrix_size()}, 1, ToNumbers<Number>{tables.matrix, matrix.get()});
    for_each(step.executor(), {tables.width / 2, all.count, 4}, tables.orders / 2,
             WriteTemplates<Number>{tables, all, templates.get()});
    for_each(step.executor(), {all.count, tables.shells}, 1, TemplatePowers{tables, all, powers.get()});
  }

  const PoseWeights::Stage& stage;
  int shifts;
  Step::Ref<const float> block;
  Step::Ref<GridPoint> offsets;
  Step::Ref<Number> matrix, templates;
  Step::Ref<float> powers;
};

struct KeepSums {
  const std::int64_t* sums;
  std::int64_t* totals;

  IMGCACHE_PORTABLE void operator()(Site site) const { totals[site.flat] += sums[site.flat]; }
};

/// What all steps of one visit share.
struct Weighing {
  const DiscGrid& grid;
  CtfMode mode;
  std::vector<const PoseWeights::Stage*> stages;  ///< the fine one is last
  const PreparedParticles& particles;
  const Visit& visit;
  const Mixture& mixture;
  Arrays totals;
};

/// One step. Its particles' series would not fit the scratch, so it goes through them in parts.
template <class Number>
class WeighingStep {
 public:
  WeighingStep(Context& context, const Weighing& work, std::int64_t first, std::int64_t count)
      : work_(work),
        first_(first),
        count_(count),
        searches_(work.visit.classes.empty()),
        layout_{work.grid.basis.size(), work.grid.basis.shells},
        classes_(static_cast<int>(work.mixture.log_priors.size())),
        used_(work.mixture.mirror ? 2 * classes_ : classes_),
        templates_(static_cast<int>(round_up(used_, 8))),
        images_(context, work.particles, std::span(work.visit.positions).subspan(first, count), work.grid,
                work.mode, work.mixture.gains),
        step_(context),
        own_(step_.read(images_.arrays.memory())),
        totals_(step_.modify(work.totals.memory())) {
    std::int64_t shifts = 0;
    std::int64_t parts = 0;
    std::int64_t coefficients = 0;
    std::int64_t series = 0;
    for (const PoseWeights::Stage* stage : work.stages) {
      const std::int64_t own = searches_ ? std::ssize(stage->shifts) : 1;
      const BandTables& band = stage->band.sizes();
      stages_.emplace_back(step_, *stage, own, templates_);
      shifts = std::max(shifts, own);
      parts = std::max(parts, own * 2 * band.points);
      coefficients = std::max(coefficients, own * 2 * band.columns());
      series = std::max(series, own * 2 * band.orders * templates_);
    }
    const BandTables& fine = work.stages.back()->band.sizes();
    const std::int64_t turns = std::int64_t{draws_a_particle} * fine.orders;
    const std::int64_t bytes = bytes_of<Number>(std::max(parts, series) + coefficients) +
                               bytes_of<float>(shifts * templates_) + bytes_of<Complex>(turns);
    part_ = divide_up(count, divide_up(count, roomy_batch_limit(context, bytes)));

    // The discs are done with before their series are made.
    series_ = step_.scratch<Number>(part_ * std::max(parts, series));
    coefficients_ = step_.scratch<Number>(part_ * coefficients);
    angle_sums_ = step_.scratch<float>(part_ * shifts * templates_);
    priors_ = step_.scratch<float>(part_ * shifts);
    for (auto* each : {&norms_, &masses_, &probabilities_}) *each = step_.scratch<float>(part_ * templates_);
    centres_ = step_.scratch<GridPoint>(part_);
    drawn_ = step_.scratch<DrawnPose>(part_ * draws_a_particle);
    likeliest_ = step_.scratch<DrawnPose>(part_);
    turns_ = step_.scratch<Complex>(part_ * turns);
    for (auto* each : {&by_term_, &by_angle_})
      *each = step_.scratch<float>(std::int64_t{2} * fine.orders * fine.angles());
    references_ = step_.scratch<Complex>(std::ssize(work.mixture.references));
    log_priors_ = step_.scratch<float>(classes_);
    trust_ = step_.scratch<float>(layout_.shells);
    favoured_ = step_.scratch<int>(classes_);
    draws_ = step_.scratch<float>(count);
    given_ = step_.scratch<int>(count);
    poses_ = step_.scratch<LikeliestPose>(count);
    sums_ = step_.scratch<std::int64_t>(std::int64_t{classes_} * layout_.size());
    step_.begin();
  }

  /// The totals change last, so a step that fails can be repeated.
  void run(LikeliestPose* poses) {
    const Executor& executor = step_.executor();
    step_.upload(references_.get(), work_.mixture.references);
    step_.upload(log_priors_.get(), work_.mixture.log_priors);
    step_.upload(trust_.get(), work_.mixture.trust);
    if (searches_) {
      step_.upload(favoured_.get(), work_.mixture.favoured);
      step_.copy_and_wait(draws_.get(), &work_.visit.draws[first_], bytes_of<float>(count_));
    } else {
      step_.copy_and_wait(given_.get(), &work_.visit.classes[first_], bytes_of<int>(count_));
    }
    for (const StageTables<Number>& stage : stages_) stage.fill(step_, templates());
    const BandTables band = stages_.back().band();
    for_each(executor, {band.orders, band.angles()}, 1,
             WriteTermFactors{band.orders, band.angles(), by_term_.get(),
                              reinterpret_cast<Complex*>(by_angle_.get())});
    for_each(executor, {layout_.size()}, classes_, WriteZeros<std::int64_t>{sums_.get()});

    for (std::int64_t first = 0; first < count_; first += part_) {
      Interruption::check();
      const std::int64_t count = std::min(part_, count_ - first);
      if (stages_.size() > 1) locate(first, count);
      weigh(first, count);
    }
    for_each(executor, {layout_.size()}, classes_,
             KeepSums{sums_.get(), reinterpret_cast<std::int64_t*>(totals_.get())});
    if (searches_) step_.copy_and_wait(poses, poses_.get(), bytes_of<LikeliestPose>(count_));
  }

 private:
  static constexpr bool half = StageTables<Number>::is_half;

  Templates templates() const {
    return {references_.get(), log_priors_.get(), trust_.get(), layout_.functions, classes_, used_,
            templates_};
  }

  ShiftWindow window_of(const StageTables<Number>& stage) const {
    // A shift stands for all within half a stride of it.
    const float blur = static_cast<float>(stage.stage.stride * stage.stage.stride) / 12;
    return {stage.offsets.get(), &stage == stages_.data() ? nullptr : centres_.get(), stage.shifts,
            work_.grid.reach, work_.mixture.shift_variance + blur};
  }

  LikelihoodSeries series_of(const StageTables<Number>& stage, std::int64_t count) const {
    const BandTables band = stage.band();
    return {series_.get(), count * stage.shifts, band.orders,
            band.angles(), templates_,           template_shrink * work_.mixture.sharpness};
  }

  const float* weights_from(std::int64_t first) const {
    return images_.weights.in(own_) + first * layout_.shells;
  }

  void expand(const StageTables<Number>& stage, std::int64_t first, std::int64_t count) {
    const BandTables band = stage.band();
    const std::int64_t rows = count * stage.shifts;
    const std::int64_t columns = band.columns();
    const int side = work_.grid.side();
    Number* const parts = series_.get();
    for_each(step_.executor(), {band.points, stage.shifts}, count,
             FoldDiscs<Number>{images_.pixels.in(own_) + first * side * side, side, band.grid,
                               window_of(stage), parts, parts + rows * band.points});
    multiply(step_, {.rows = rows,
                     .columns = columns,
                     .depth = band.points,
                     .count = 2,
                     .left = {parts, band.points, rows * band.points},
                     .right = {half ? static_cast<const void*>(stage.matrix.get()) : band.matrix, band.points,
                               columns * band.points},
                     .result = {coefficients_.get(), 2 * columns, columns},
                     .half = half,
                     .rows_together = stage.shifts});
  }

  /// Also writes the priors of the shifts.
  Likelihoods compare(const StageTables<Number>& stage, std::int64_t first, std::int64_t count) {
    const Executor& executor = step_.executor();
    const BandTables band = stage.band();
    const std::int64_t columns = std::int64_t{4} * templates_;
    expand(stage, first, count);
    multiply(step_, {.rows = count * stage.shifts,
                     .columns = columns,
                     .depth = band.width,
                     .count = band.orders / 2,
                     .left = {coefficients_.get(), std::int64_t{2} * band.columns(), band.width},
                     .right = {stage.templates.get(), band.width, columns * band.width},
                     .result = {series_.get(), columns * band.orders / 2, columns},
                     .half = half,
                     .rows_together = stage.shifts});
    if constexpr (half) {
      sum_angles_on_tensor_cores(executor, series_of(stage, count), angle_sums_.get());
    } else {
      sum_angles_on_host(executor, series_of(stage, count), angle_sums_.get());
    }
    for_each(executor, {templates_}, count,
             TemplateNorms{weights_from(first), layout_.shells, stage.powers.get(), band.shells, templates_,
                           norms_.get()});
    for_each(executor, {stage.shifts}, count, ShiftPriors{window_of(stage), priors_.get()});
    return {angle_sums_.get(), norms_.get(), templates(), window_of(stage), work_.mixture.sharpness};
  }

  void locate(std::int64_t first, std::int64_t count) {
    const StageTables<Number>& stage = stages_.front();
    const Likelihoods found = compare(stage, first, count);
    for_each(step_.executor(), {stage.shifts}, count, ShiftMasses{found, priors_.get()});
    for_each_team<32>(step_.executor(), count, stage.shifts,
                      LocateCentres{found.window, stage.stage.stride, priors_.get(), centres_.get()});
  }

  void weigh(std::int64_t first, std::int64_t count) {
    const Executor& executor = step_.executor();
    const StageTables<Number>& stage = stages_.back();
    const BandTables band = stage.band();
    const Coefficients<Number> coefficients{coefficients_.get(), band, stage.shifts, weights_from(first),
                                            layout_.shells};
    if (searches_) {
      const Likelihoods found = compare(stage, first, count);
      for_each(executor, {used_}, count, TemplateMasses{found, priors_.get(), masses_.get()});
      for_each_team<32>(executor, count, std::int64_t{draws_a_particle} * templates_,
                        DrawPoses{found, priors_.get(), masses_.get(), favoured_.get(), draws_.get() + first,
                                  probabilities_.get(), drawn_.get(), likeliest_.get()});
      const SeriesReader<Number> reader{series_of(stage, count), stage.shifts, by_term_.get(),
                                        by_angle_.get()};
      constexpr int threads = 128;
      for_each_block<threads, 8, float>(
          executor, count * draws_a_particle, threads, reader.shared_size,
          WeighAngles<Number>{reader, drawn_.get(), reinterpret_cast<float*>(turns_.get())});
      for_each_block<threads, 8, float>(executor, count, threads, reader.shared_size,
                                        RefinePoses<Number>{reader, found, coefficients, stage.stage.stride,
                                                            likeliest_.get(), poses_.get() + first});
    } else {
      expand(stage, first, count);
      for_each(executor, {band.orders, draws_a_particle}, count,
               JoinClasses{given_.get() + first, drawn_.get(), turns_.get()});
    }
    for_each(executor, {band.size + band.shells + 1}, count,
             AddDraws<Number>{coefficients, window_of(stage), drawn_.get(), turns_.get(), classes_, layout_,
                              sums_.get()});
  }

  const Weighing& work_;
  std::int64_t first_;
  std::int64_t count_;
  std::int64_t part_ = 0;
  bool searches_;
  SumLayout layout_;
  int classes_;
  int used_;
  int templates_;

  SearchImages images_;
  Step step_;
  Step::Ref<const float> own_;
  Step::Ref<float> totals_;
  std::vector<StageTables<Number>> stages_;
  Step::Ref<Number> series_, coefficients_;
  Step::Ref<float> angle_sums_, priors_, norms_, masses_, probabilities_, by_term_, by_angle_, log_priors_,
      trust_, draws_;
  Step::Ref<GridPoint> centres_;
  Step::Ref<DrawnPose> drawn_, likeliest_;
  Step::Ref<Complex> turns_, references_;
  Step::Ref<int> favoured_, given_;
  Step::Ref<LikeliestPose> poses_;
  Step::Ref<std::int64_t> sums_;
};

}  // namespace

PoseWeights::PoseWeights(Context& context, const DiscGrid& grid, int shells, CtfMode mode)
    : context_(context),
      grid_(grid),
      mode_(mode),
      fine_(stage_of(context, grid, shells, needs_coarse_stage(grid, shells))) {
  if (needs_coarse_stage(grid, shells)) coarse_ = stage_of(context, grid, coarse_shells, false);
}

Weighted PoseWeights::weigh(const PreparedParticles& particles, const Visit& visit,
                            const Mixture& mixture) const {
  Weighing work{grid_, mode_, {&fine_}, particles, visit, mixture, {}};
  if (coarse_ && visit.classes.empty()) work.stages = {&*coarse_, &fine_};
  Weighted result{std::vector<std::int64_t>(mixture.log_priors.size() *
                                            SumLayout{grid_.basis.size(), grid_.basis.shells}.size()),
                  std::vector<LikeliestPose>(visit.positions.size())};
  if (visit.positions.empty()) return result;
  const auto totals = work.totals.add<std::int64_t>(std::ssize(result.sums));
  work.totals.create(context_);
  keep_resident(context_, work.totals.memory());

  // Each step makes its templates anew, which a few dozen particles pay for.
  const std::int64_t limit = roomy_batch_limit(context_, SearchImages::bytes_each(particles, grid_), 128);
  in_batches(context_, std::ssize(visit.positions), limit, [&](std::int64_t first, std::int64_t count) {
#ifdef __CUDACC__
    if (context_.device().kind() == DeviceKind::cuda)
      return WeighingStep<__half>(context_, work, first, count).run(&result.poses[first]);
#endif
    WeighingStep<float>(context_, work, first, count).run(&result.poses[first]);
  });

  Step step(context_);
  const auto block = step.read(work.totals.memory());
  step.begin();
  step.copy_and_wait(result.sums.data(), totals.in(block), bytes_of<std::int64_t>(std::ssize(result.sums)));
  return result;
}

}  // namespace imgcache::detail
