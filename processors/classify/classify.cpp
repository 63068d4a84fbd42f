// Prepares the particles, and takes them through the rounds.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <imgcache/core/error.hpp>
#include <imgcache/core/periodic_check.hpp>
#include <imgcache/processors/classify.hpp>
#include <numeric>
#include <utility>

#include "align/pose_search.hpp"
#include "classify/class_averages.hpp"
#include "classify/iterations.hpp"
#include "classify/outcome.hpp"
#include "image/require.hpp"
#include "image/stack_state.hpp"

namespace imgcache {
namespace detail {
namespace {

/// The highest frequency that the prepared particles keep, in cycles a pixel.
double kept_frequency(const Preprocessor& preprocessor, const ClassifyOptions& options) {
  constexpr double usual_detail = 6;
  constexpr double fewest_cycles = 40;  // of a box, which the search may need
  if (options.detail && !preprocessor.pixel_size)
    throw InvalidArgument(
        "classify: a detail in angstroms needs the pixel size, which the particles' header does not give");
  if (!preprocessor.pixel_size) return 0.5;
  return std::max(
      std::min(*preprocessor.pixel_size / options.detail.value_or(usual_detail), 0.5),
      fewest_cycles / static_cast<double>(std::min(preprocessor.shape.nx, preprocessor.shape.ny)));
}

class Classifier {
 public:
  Classifier(Context& context, const Stack& particles, std::int64_t classes, const ClassifyOptions& options,
             Communicator& ranks, const IterationHooks& hooks)
      : context_(context),
        classes_(classes),
        options_(options),
        hooks_(hooks),
        count_(particles.size()),
        progress_{.total = options.rounds * work_of_round()},
        reporting_(options.progress ? std::function<void()>([this] { options_.progress(progress_); })
                                    : nullptr),
        preprocessor_("classify", particles, options.preprocessing),
        max_shift_(
            static_cast<double>(std::min(shift_limit({.max_shift = options.max_shift}, particles.shape()),
                                         shortest_side(particles.shape()) / 2))),
        whole_(prepare(particles, ranks)) {}

  Classification run() {
    const std::int64_t usable = std::ranges::count(whole_.statuses, Status::ok);
    if (usable < classes_)
      throw InvalidArgument(fmt::format("{} classes need at least as many particles, and {} of {} are usable",
                                        classes_, usable, count_));
    IterationStart start = shared_start();
    Unpacker state(start.state);
    if (state.done()) {
      diameter_ = options_.preprocessing.diameter || !start.references.empty() ? 2 * preprocessor_.mask.radius
                                                                               : estimate_diameter();
    } else {
      progress_.round = state.take<std::int64_t>();
      diameter_ = state.take<double>();
      members_ = state.take<std::vector<std::int64_t>>();
    }
    preprocessor_.mask = soft_mask(diameter_);
    const DiscGrid grid = grid_for(diameter_, finest_cycles(preprocessor_, diameter_));

    while (true) {
      Classification result = progress_.round == 0 ? run_round(whole_, grid, start, state)
                                                   : run_round(members_cohort(), grid, start, state);
      start = {};
      members_ = result.selected();
      if (++progress_.round < options_.rounds && std::ssize(members_) >= classes_) continue;
      result.rounds = progress_.round--;
      progress_.done = progress_.total;
      if (options_.progress) options_.progress(progress_);
      return result;
    }
  }

 private:
  std::int64_t work_of_round() const { return options_.iterations * count_; }

  Cohort prepare(const Stack& particles, Communicator& ranks) const {
    const RankShare share(ranks, count_);
    const Stack own = particles.slice(share.first(), share.last());
    PreparedParticles prepared =
        prepare_particles(context_, own, preprocessor_, preprocessor_.terms(own),
                          kept_frequency(preprocessor_, options_), share.first(), Schedule::run_size(count_));
    std::vector<Status> statuses = share.all_gather(prepared.statuses);
    return {share, std::move(prepared), std::move(statuses)};
  }

  IterationStart shared_start() const {
    const IterationStart own = hooks_.resume.value_or(IterationStart{0, {}});
    Communicator& ranks = whole_.share.ranks();
    return {broadcast(ranks, own.iteration), broadcast(ranks, own.state),
            whole_.share.broadcast(own.references)};
  }

  DiscGrid grid_for(double diameter, double cycles) const {
    std::vector<double> ratios = {1, 1};
    for (const ParticleTerms& own : whole_.own.terms)
      ratios = {std::min(ratios[0], own.pixel_ratio), std::max(ratios[1], own.pixel_ratio)};
    const auto [least, most] = std::ranges::minmax(whole_.share.all_gather(ratios));
    return {preprocessor_.shape, diameter, cycles, max_shift_, {least, most}};
  }

  /// A short run at low resolution, in the widest mask, shows how far the molecule reaches.
  double estimate_diameter() const {
    constexpr std::int64_t classes = 12;
    constexpr std::int64_t iterations = 8;
    constexpr double cycles = 11;
    const double widest = 2 * preprocessor_.mask.radius;
    const DiscGrid grid = grid_for(widest, std::min(finest_cycles(preprocessor_, widest), cycles));
    Learner pilot(
        context_, whole_, preprocessor_, grid,
        {std::min(classes, classes_), iterations, options_.seed, false, [](std::int64_t /*more*/) {}});
    pilot.found();
    // The last would take all particles.
    for (std::int64_t iteration = 0; iteration + 1 < iterations; ++iteration) pilot.iterate(iteration);
    const double found = widest * fitting_diameter(pilot.shapes()).value_or(1);
    return std::clamp(found, std::min(widest, 8.0), widest);
  }

  Classification run_round(const Cohort& cohort, const DiscGrid& grid, const IterationStart& start,
                           Unpacker& state) {
    std::int64_t done = 0;
    std::int64_t total = 1;
    const auto advance = [&](std::int64_t more) {
      done += more;
      const double share = static_cast<double>(done) / static_cast<double>(total);
      progress_.done =
          std::llround((static_cast<double>(progress_.round) + share) * static_cast<double>(work_of_round()));
    };
    Learner learner(
        context_, cohort, preprocessor_, grid,
        {classes_, options_.iterations, options_.seed + progress_.round, options_.mirror, advance});
    total = learner.work_before(-1);
    advance(learner.work_before(start.iteration));
    if (!state.done()) {
      learner.restore(state);
    } else if (!start.references.empty()) {
      learner.found(prepared_references(start.references));
    } else {
      learner.found();
    }

    for (std::int64_t iteration = start.iteration; iteration < options_.iterations; ++iteration) {
      progress_.iteration = iteration;
      if (options_.progress) options_.progress(progress_);
      // Classes that begin from references have no state of their own until they have had an iteration.
      if (hooks_.before && (start.references.empty() || iteration > start.iteration)) {
        Packer saved;
        saved.put(progress_.round);
        saved.put(diameter_);
        saved.put(members_);
        learner.save(saved);
        hooks_.before({iteration, std::move(saved.bytes)});
      }
      const std::vector<LikeliestPose> before = hooks_.after ? learner.poses() : std::vector<LikeliestPose>();
      learner.iterate(iteration);
      if (hooks_.after) hooks_.after(compare(cohort, learner, before, iteration));
    }
    return in_whole(outcome_of(context_, cohort, preprocessor_, grid, learner, classes_, max_shift_));
  }

  Cohort members_cohort() const {
    const RankShare share = whole_.share.among(members_);
    std::vector<std::int64_t> own;
    for (std::int64_t i = share.first(); i < share.last(); ++i)
      own.push_back(members_[i] - whole_.share.first());
    return {share, whole_.own.some(context_, own), std::vector(members_.size(), Status::ok)};
  }

  PreparedParticles prepared_references(const std::vector<float>& pixels) const {
    if (std::ssize(pixels) != classes_ * preprocessor_.shape.size())
      throw InvalidArgument("the saved references are not those of these classes");
    const Stack images = Internals::make<Stack>(
        std::make_shared<StackState>(state_of(context_).store, preprocessor_.shape, Domain::real, classes_));
    for (std::int64_t position = 0; position < classes_;) {
      const Piece piece = piece_of(images, position);
      write_piece(piece, &pixels[position * preprocessor_.shape.size()]);
      position += piece.count;
    }
    return prepare_particles(context_, images, preprocessor_.without_inversion(),
                             std::vector<ParticleTerms>(classes_), kept_frequency(preprocessor_, options_), 0,
                             classes_);
  }

  /// In whole numbers, so that the sums do not depend on how the particles are shared.
  IterationEnd compare(const Cohort& cohort, const Learner& learner, const std::vector<LikeliestPose>& before,
                       std::int64_t iteration) const {
    constexpr double score_scale = 1e6;
    std::array<std::int64_t, 4> totals{};
    auto& [aligned, scores, compared, changed] = totals;
    const std::vector<MiniBatch> batches = learner.schedule().batches(iteration);
    for (const std::int64_t position : learner.schedule().positions(
             {batches.front().first, batches.back().last}, cohort.share.first(), cohort.share.last())) {
      const LikeliestPose& now = learner.poses()[position - cohort.share.first()];
      const int earlier = before[position - cohort.share.first()].of_class;
      if (now.of_class < 0) continue;
      ++aligned;
      scores += std::llround(now.score * score_scale);
      compared += earlier >= 0 ? 1 : 0;
      changed += earlier >= 0 && earlier != now.of_class ? 1 : 0;
    }
    cohort.share.ranks().sum(totals);
    return {
        progress_.round * options_.iterations + iteration,
        static_cast<double>(scores) / score_scale / static_cast<double>(std::max<std::int64_t>(aligned, 1)),
        compared, changed};
  }

  /// From the round's particles to all.
  Classification in_whole(Classification result) const {
    if (progress_.round == 0) return result;
    std::vector<Alignment> poses;
    for (const Status status : whole_.statuses)
      poses.push_back({.status = status == Status::ok ? Status::rejected : status});
    std::vector<float> probabilities(count_);
    for (std::size_t i = 0; i < members_.size(); ++i) {
      poses[members_[i]] = result.poses[i];
      probabilities[members_[i]] = result.probabilities[i];
    }
    result.poses = std::move(poses);
    result.probabilities = std::move(probabilities);
    return result;
  }

  Context& context_;
  std::int64_t classes_;
  const ClassifyOptions& options_;
  const IterationHooks& hooks_;
  std::int64_t count_;
  ClassifyProgress progress_;
  PeriodicCheck reporting_;
  Preprocessor preprocessor_;
  double max_shift_;
  Cohort whole_;
  double diameter_ = 0;
  std::vector<std::int64_t> members_;  ///< of a round after the first
};

}  // namespace

Classification classify(Context& context, const Stack& particles, std::int64_t classes,
                        const ClassifyOptions& options, Communicator& ranks, const IterationHooks& hooks) {
  if (classes < 1) throw InvalidArgument(fmt::format("classify cannot make {} classes", classes));
  if (options.iterations < 1)
    throw InvalidArgument(fmt::format("classify cannot take {} iterations", options.iterations));
  if (options.rounds < 1)
    throw InvalidArgument(fmt::format("classify cannot take {} rounds", options.rounds));
  if (classes > particles.size())
    throw InvalidArgument(
        fmt::format("{} classes need at least as many particles, not {}", classes, particles.size()));
  require_shift_limit("classify", options.max_shift);
  require_positive("classify", "the detail", options.detail);
  return Classifier(context, particles, classes, options, ranks, hooks).run();
}

}  // namespace detail

Classification classify(Context& context, const Stack& particles, std::int64_t classes,
                        const ClassifyOptions& options) {
  detail::SingleRank alone;
  return detail::classify(context, particles, classes, options, alone, {});
}

}  // namespace imgcache
