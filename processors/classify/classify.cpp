// K-means, with alignment as its distance. Each iteration aligns particles to the references, sums them in
// two random halves for each class, and makes the next references from those sums.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <imgcache/core/error.hpp>
#include <imgcache/processors/classify.hpp>
#include <imgcache/processors/transform.hpp>
#include <numeric>
#include <utility>

#include <imgcache/core/periodic_check.hpp>
#include "align/scaled_search.hpp"
#include "classify/half_sets.hpp"
#include "classify/moves.hpp"
#include "classify/rank_share.hpp"
#include "core/keyed_random.hpp"
#include "image/require.hpp"
#include "image/stack_state.hpp"

namespace imgcache {
namespace detail {
namespace {

/// Early iterations take one in every few runs of this many particles.
constexpr std::int64_t run_size = 512;
constexpr std::int64_t enough_for_a_class = 200;
constexpr std::int64_t full_iterations = 3;
constexpr std::int64_t founders_of_a_class = 12;

struct ParticleRange {
  std::int64_t first;
  std::int64_t last;
};

class Classifier {
 public:
  Classifier(Context& context, const Stack& particles, std::int64_t classes, const ClassifyOptions& options,
             Communicator& ranks, const IterationHooks& hooks)
      : context_(context),
        particles_(particles),
        classes_(classes),
        options_(options),
        hooks_(hooks),
        ranks_(ranks),
        share_(ranks, particles.size()),
        own_(particles.slice(share_.first(), share_.last())),
        resumed_(broadcast(ranks, hooks.resume ? hooks.resume->iteration : -1)),
        progress_(first_progress()),
        reporting_(options.progress ? std::function<void()>([this] { options_.progress(progress_); })
                                    : nullptr),
        preprocessor_("classify", particles, options.preprocessing),
        terms_(preprocessor_.terms(own_)),
        search_{.max_shift = options.max_shift, .mirror = options.mirror},
        alignments_(particles.size()) {}

  Classification run() {
    if (resumed_ < 0) found_classes();
    noise_ = estimate_noise(context_, particles_, preprocessor_);
    for (std::int64_t iteration = progress_.iteration; iteration < options_.iterations; ++iteration) {
      progress_.iteration = iteration;
      const Stack references = ranks_.rank() == 0 ? begin_iteration(iteration) : new_stack();
      share_.broadcast(references);
      assign(references, iteration);
    }
    share_.all_gather(alignments_);
    fill_empty_classes();
    return result();
  }

 private:
  /// Rank 0 alone chooses the references: cards of two kinds might round differently, and merge other
  /// classes.
  Stack begin_iteration(std::int64_t iteration) const {
    Stack references =
        hooks_.resume && iteration == resumed_ ? hooks_.resume->references : next_references(iteration);
    if (hooks_.before) hooks_.before({iteration, references});
    return references;
  }

  ClassifyProgress first_progress() const {
    ClassifyProgress progress{.iteration = std::max<std::int64_t>(resumed_, 0)};
    for (std::int64_t iteration = 0; iteration < options_.iterations; ++iteration) {
      if (iteration == progress.iteration) progress.done = progress.total;
      for (const ParticleRange range : ranges(iteration)) progress.total += range.last - range.first;
    }
    return progress;
  }

  /// This rank's part of an iteration's particles.
  std::vector<ParticleRange> ranges(std::int64_t iteration) const {
    const std::int64_t count = particles_.size();
    const std::int64_t stride = count / std::max(enough_for_a_class * classes_, 8 * run_size);
    if (stride < 2 || iteration >= options_.iterations - full_iterations)
      return {{share_.first(), share_.last()}};
    std::vector<ParticleRange> some;
    for (std::int64_t first = iteration % stride * run_size; first < count; first += stride * run_size) {
      const ParticleRange own{std::max(first, share_.first()), std::min(first + run_size, share_.last())};
      if (own.first < own.last) some.push_back(own);
    }
    return some;
  }

  /// Depends on the seed, the particle and the occasion alone.
  std::uint64_t draw(std::int64_t position, std::int64_t occasion) const {
    return KeyedRandom(KeyedRandom(options_.seed, occasion)(), particles_.index(position))();
  }

  std::span<const ParticleTerms> terms(std::int64_t first, std::int64_t count) const {
    return std::span(terms_).subspan(first - share_.first(), count);
  }

  /// Adds particles to the halves of their classes.
  void add(const Stack& batch, std::int64_t first, std::int64_t occasion) {
    std::vector<Alignment> halves(alignments_.begin() + first, alignments_.begin() + first + batch.size());
    for (std::int64_t i = 0; i < batch.size(); ++i)
      halves[i].reference =
          2 * halves[i].reference + static_cast<std::int64_t>(draw(first + i, occasion) % 2);
    sums_->add(batch, terms(first, batch.size()), halves);
  }

  /// Each class begins as a few random particles, unturned, and centred as far as their offsets are known.
  void found_classes() {
    std::vector<Status> statuses(particles_.size());
    std::ranges::copy(statuses_of(context_, own_, terms_, preprocessor_.mask),
                      statuses.begin() + share_.first());
    share_.all_gather(statuses);
    std::vector<std::pair<std::uint64_t, std::int64_t>> usable;
    for (std::int64_t i = 0; i < particles_.size(); ++i) {
      if (statuses[i] == Status::ok) usable.emplace_back(draw(i, -1), i);
    }
    require_enough(std::ssize(usable));
    const std::int64_t count = std::min(founders_of_a_class * classes_, std::ssize(usable));
    std::partial_sort(usable.begin(), usable.begin() + count, usable.end());
    std::vector<Alignment> founders(particles_.size(), {.status = Status::blank});
    for (std::int64_t i = 0; i < count; ++i)
      founders[usable[i].second] = {2 * (i % classes_) + i / classes_ % 2};
    for (std::int64_t position = share_.first(); const ParticleTerms& own : terms_)
      founders[position++].pose = {0, -1.0 * own.offset.x, -1.0 * own.offset.y};
    sums_.emplace(context_, preprocessor_, classes_, 2);
    sums_->add(own_, terms_, std::span(founders).subspan(share_.first(), own_.size()));
    sums_->combine(ranks_);
  }

  void require_enough(std::int64_t usable) const {
    if (usable >= classes_) return;
    throw InvalidArgument(fmt::format("{} classes need at least as many particles, and {} of {} are usable",
                                      classes_, usable, particles_.size()));
  }

  void assign(const Stack& references, std::int64_t iteration) {
    ScaledSearch search(context_, preprocessor_, noise_, references, std::vector<double>(classes_, 1),
                        search_);
    sums_.emplace(context_, preprocessor_, classes_, 2);
    std::int64_t done_before_batch = progress_.done;
    const Progress report = [&](std::int64_t done) {
      progress_.done = done_before_batch + done;
      if (options_.progress) options_.progress(progress_);
    };
    IterationTotals totals;
    for (const ParticleRange range : ranges(iteration)) {
      particles_.slice(range.first, range.last)
          .for_each_batch([&](const Stack& batch, std::int64_t position) {
            const std::int64_t first = range.first + position;
            auto next = alignments_.begin() + first;
            search.run(batch, terms(first, batch.size()), 1, report, [&](std::span<const Alignment> ranking) {
              if (hooks_.after) totals.add(*next, ranking.front());
              *next++ = ranking.front();
            });
            add(batch, first, iteration);
            done_before_batch += batch.size();
          });
    }
    sums_->combine(ranks_);
    if (hooks_.after) hooks_.after(totals.combine(ranks_, iteration));
  }

  Stack new_stack() const {
    return Internals::make<Stack>(
        std::make_shared<StackState>(state_of(context_).store, preprocessor_.shape, Domain::real, classes_));
  }

  std::vector<NearestClass> find_likest(const Stack& references) const {
    PoseSearch search(context_, preprocessor_.for_averages(), noise_, references, search_);
    std::vector<NearestClass> likest;
    search.run(references, std::vector<ParticleTerms>(classes_), 2, {},
               [&](std::span<const Alignment> ranking) {
                 const auto other = std::find_if(ranking.begin(), ranking.end(), [&](const Alignment& a) {
                   return a.reference != std::ssize(likest);
                 });
                 likest.push_back(other == ranking.end() ? NearestClass()
                                                         : NearestClass{other->reference, other->score});
               });
    return likest;
  }

  Stack next_references(std::int64_t iteration) const {
    const HalfSets halves(context_, *sums_, preprocessor_);
    Stack averages = sums_->averages();
    std::vector<std::int64_t> sizes(classes_);
    for (std::int64_t c = 0; c < classes_; ++c) sizes[c] = halves.size(c);
    const auto filtered = [&] {
      std::vector<float> gains;
      for (const std::int64_t size : sizes) {
        const std::vector<float> own = halves.filter(size);
        gains.insert(gains.end(), own.begin(), own.end());
      }
      return filter_rings(context_, averages, gains);
    };

    // Halves need a few iterations to grow apart, and the last ones are left to settle.
    const bool merges = iteration > 0 && iteration % 3 == 0 && 6 * iteration <= 5 * options_.iterations;
    for (const auto [freed, split] :
         choose_moves(sizes, merges ? find_likest(filtered()) : std::vector<NearestClass>())) {
      averages.set(split, halves.averages[0][split]);
      averages.set(freed, halves.averages[1][split]);
      sizes[freed] = halves.sizes[1][split];
      sizes[split] = halves.sizes[0][split];
    }
    return centred(filtered());
  }

  /// By whole pixels, which blurs nothing.
  Stack centred(const Stack& references) const {
    const auto limit = static_cast<double>(shift_limit(search_, preprocessor_.shape));
    std::vector<Pose> poses;
    for (const Complex centre : centres_of_mass(context_, references, preprocessor_.mask))
      poses.push_back({0, std::clamp<double>(-std::round(centre.re), -limit, limit),
                       std::clamp<double>(-std::round(centre.im), -limit, limit)});
    return transform(context_, references, poses);
  }

  /// A class that the last iteration left empty takes every second particle of the largest.
  void fill_empty_classes() {
    std::vector<std::vector<std::int64_t>> in_class(classes_);
    for (std::int64_t i = 0; i < particles_.size(); ++i) {
      if (alignments_[i].status == Status::ok) in_class[alignments_[i].reference].push_back(i);
    }
    bool changed = false;
    for (std::int64_t c = 0; c < classes_; ++c) {
      if (!in_class[c].empty()) continue;
      auto& largest = *std::max_element(in_class.begin(), in_class.end(),
                                        [](const auto& a, const auto& b) { return a.size() < b.size(); });
      const std::vector<std::int64_t> all = std::exchange(largest, {});
      for (std::size_t i = 0; i < all.size(); ++i) (i % 2 == 0 ? largest : in_class[c]).push_back(all[i]);
      for (const std::int64_t moved : in_class[c]) alignments_[moved].reference = c;
      changed = true;
    }
    if (!changed) return;
    sums_.emplace(context_, preprocessor_, classes_, 2);
    add(own_, share_.first(), options_.iterations);
    sums_->combine(ranks_);
  }

  Classification result() {
    const HalfSets halves(context_, *sums_, preprocessor_);
    const Stack averages = sums_->averages();
    std::vector<std::int64_t> order(classes_);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](std::int64_t a, std::int64_t b) { return halves.size(a) > halves.size(b); });

    Classification sorted{new_stack(), {}, std::move(alignments_)};
    std::vector<std::int64_t> places(classes_);
    for (std::int64_t place = 0; place < classes_; ++place) {
      const std::int64_t c = order[place];
      places[c] = place;
      sorted.averages.set(place, averages[c]);
      std::optional<double> resolution = halves.resolution(c);
      if (resolution) *resolution *= preprocessor_.pixel_size.value_or(1);
      sorted.classes.push_back({halves.size(c), resolution});
    }
    for (Alignment& alignment : sorted.poses) {
      if (alignment.status == Status::ok) alignment.reference = places[alignment.reference];
    }
    return sorted;
  }

  Context& context_;
  const Stack& particles_;
  std::int64_t classes_;
  const ClassifyOptions& options_;
  const IterationHooks& hooks_;
  Communicator& ranks_;
  RankShare share_;
  Stack own_;
  std::int64_t resumed_;  ///< the iteration, or -1
  ClassifyProgress progress_;
  PeriodicCheck reporting_;
  Preprocessor preprocessor_;
  std::vector<ParticleTerms> terms_;  ///< of the share
  AlignOptions search_;
  NoiseModel noise_;
  std::vector<Alignment> alignments_;
  std::optional<ClassSums> sums_;
};

}  // namespace

Classification classify(Context& context, const Stack& particles, std::int64_t classes,
                        const ClassifyOptions& options, Communicator& ranks, const IterationHooks& hooks) {
  if (classes < 1) throw InvalidArgument(fmt::format("classify cannot make {} classes", classes));
  if (options.iterations < 1)
    throw InvalidArgument(fmt::format("classify cannot take {} iterations", options.iterations));
  if (classes > particles.size())
    throw InvalidArgument(
        fmt::format("{} classes need at least as many particles, not {}", classes, particles.size()));
  require_shift_limit("classify", options.max_shift);
  return Classifier(context, particles, classes, options, ranks, hooks).run();
}

}  // namespace detail

Classification classify(Context& context, const Stack& particles, std::int64_t classes,
                        const ClassifyOptions& options) {
  detail::SingleRank alone;
  return detail::classify(context, particles, classes, options, alone, {});
}

}  // namespace imgcache
