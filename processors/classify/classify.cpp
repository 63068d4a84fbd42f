// K-means, with alignment as its distance. Each iteration aligns particles to the references, sums them in
// two random halves for each class, and makes the next references from those sums.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <imgcache/core/error.hpp>
#include <imgcache/processors/classify.hpp>
#include <imgcache/processors/transform.hpp>
#include <numeric>
#include <utility>

#include "align/scaled_search.hpp"
#include "classify/half_sets.hpp"
#include "classify/moves.hpp"
#include "common/pulse.hpp"
#include "common/require.hpp"
#include "core/keyed_random.hpp"
#include "core/packing.hpp"
#include "crew/shared_jobs.hpp"
#include "image/stack_state.hpp"

namespace imgcache {
namespace detail {
namespace {

/// Early iterations take one in every few runs of this many particles.
constexpr std::int64_t run_size = 512;
constexpr std::int64_t enough_for_a_class = 200;
constexpr std::int64_t full_iterations = 3;
constexpr std::int64_t founders_of_a_class = 12;

struct Range {
  std::int64_t first;
  std::int64_t last;
};

/// Whole numbers, so that their sums do not depend on how the particles are shared.
class IterationTotals {
 public:
  void add(const Alignment& before, const Alignment& now) {
    if (now.status != Status::ok) return;
    auto& [aligned, scores, compared, changed] = totals_;
    ++aligned;
    scores += std::llround(now.score * score_scale);
    if (before.reference < 0) return;
    ++compared;
    if (now.reference != before.reference) ++changed;
  }

  IterationEnd combine(Crew& crew, std::int64_t iteration) {
    crew.sum(totals_);
    const auto [aligned, scores, compared, changed] = totals_;
    const auto count = static_cast<double>(std::max<std::int64_t>(aligned, 1));
    return {iteration, static_cast<double>(scores) / score_scale / count, compared, changed};
  }

 private:
  static constexpr double score_scale = 1e6;
  std::array<std::int64_t, 4> totals_{};
};

class Classifier {
 public:
  Classifier(Context& context, const Stack& particles, std::int64_t classes, const ClassifyOptions& options,
             const ClassifyJob& job)
      : context_(context),
        particles_(particles),
        classes_(classes),
        options_(options),
        job_(job),
        crew_(job.crew),
        share_{share_start(crew_.member()), share_start(crew_.member() + 1)},
        own_(particles.slice(share_.first, share_.last)),
        resumed_(std::stoll(crew_.broadcast(std::to_string(job.resume ? job.resume->iteration : -1)))),
        progress_(first_progress()),
        pulse_(options.progress ? std::function<void()>([this] { options_.progress(progress_); }) : nullptr),
        treatment_("classify", particles, options.preprocessing),
        terms_(treatment_.terms(own_)),
        search_{.max_shift = options.max_shift, .mirror = options.mirror},
        alignments_(particles.size()) {}

  Classification run() {
    if (resumed_ < 0) found_classes();
    noise_ = estimate_noise(context_, particles_, treatment_);
    for (std::int64_t iteration = progress_.iteration; iteration < options_.iterations; ++iteration) {
      progress_.iteration = iteration;
      // The leader alone decides: cards of two kinds might round differently, and so merge other classes.
      std::optional<Stack> references;
      if (crew_.leads()) {
        references =
            job_.resume && iteration == resumed_ ? job_.resume->references : next_references(iteration);
        if (job_.on_iteration) job_.on_iteration({iteration, *references});
      }
      assign(from_leader(references), iteration);
    }
    alignments_ = joined(std::move(alignments_));
    fill_empty_classes();
    return result();
  }

 private:
  std::int64_t share_start(int member) const { return divide_up(particles_.size() * member, crew_.size()); }

  ClassifyProgress first_progress() const {
    ClassifyProgress progress{.iteration = std::max<std::int64_t>(resumed_, 0)};
    for (std::int64_t iteration = 0; iteration < options_.iterations; ++iteration) {
      if (iteration == progress.iteration) progress.done = progress.total;
      for (const Range range : ranges(iteration)) progress.total += range.last - range.first;
    }
    return progress;
  }

  /// This member's part of an iteration's particles.
  std::vector<Range> ranges(std::int64_t iteration) const {
    const std::int64_t count = particles_.size();
    const std::int64_t stride = count / std::max(enough_for_a_class * classes_, 8 * run_size);
    if (stride < 2 || iteration >= options_.iterations - full_iterations) return {share_};
    std::vector<Range> some;
    for (std::int64_t first = iteration % stride * run_size; first < count; first += stride * run_size) {
      const Range own{std::max(first, share_.first), std::min(first + run_size, share_.last)};
      if (own.first < own.last) some.push_back(own);
    }
    return some;
  }

  Stack from_leader(const std::optional<Stack>& references) const {
    Packer pixels;
    if (references && crew_.size() > 1) pixels.put(references->to_vector());
    const std::string message = crew_.broadcast(std::move(pixels.bytes));
    if (references) return *references;
    const auto values = Unpacker(message).take<std::vector<float>>();
    Stack copy = new_stack();
    for (std::int64_t c = 0; c < classes_;) {
      const Piece piece = piece_of(copy, c);
      write_piece(piece, values.data() + c * treatment_.shape.size());
      c += piece.count;
    }
    return copy;
  }

  /// Gives a value for each particle, of which each member knows those of its share.
  template <class T>
  std::vector<T> joined(std::vector<T> values) const {
    if (crew_.size() == 1) return values;
    Packer own;
    own.put(std::span(values).subspan(share_.first, own_.size()));
    auto next = values.begin();
    for (const std::string& share : crew_.exchange(std::move(own.bytes)))
      next = std::ranges::copy(Unpacker(share).take<std::vector<T>>(), next).out;
    return values;
  }

  /// Depends on the seed, the particle and the occasion alone.
  std::uint64_t draw(std::int64_t position, std::int64_t occasion) const {
    return KeyedRandom(KeyedRandom(options_.seed, occasion)(), particles_.index(position))();
  }

  std::span<const ParticleTerms> terms(std::int64_t first, std::int64_t count) const {
    return std::span(terms_).subspan(first - share_.first, count);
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
    std::ranges::copy(statuses_of(context_, own_, terms_, treatment_.mask), statuses.begin() + share_.first);
    statuses = joined(std::move(statuses));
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
    for (std::int64_t position = share_.first; const ParticleTerms& own : terms_)
      founders[position++].pose = {0, -1.0 * own.offset.x, -1.0 * own.offset.y};
    sums_.emplace(context_, treatment_, classes_, 2);
    sums_->add(own_, terms_, std::span(founders).subspan(share_.first, own_.size()));
    sums_->combine(crew_);
  }

  void require_enough(std::int64_t usable) const {
    if (usable >= classes_) return;
    throw InvalidArgument(fmt::format("{} classes need at least as many particles, and {} of {} are usable",
                                      classes_, usable, particles_.size()));
  }

  void assign(const Stack& references, std::int64_t iteration) {
    ScaledSearch search(context_, treatment_, noise_, references, std::vector<double>(classes_, 1), search_);
    sums_.emplace(context_, treatment_, classes_, 2);
    std::int64_t done_before_batch = progress_.done;
    const Progress report = [&](std::int64_t done) {
      progress_.done = done_before_batch + done;
      if (options_.progress) options_.progress(progress_);
    };
    IterationTotals totals;
    for (const Range range : ranges(iteration)) {
      particles_.slice(range.first, range.last)
          .for_each_batch([&](const Stack& batch, std::int64_t position) {
            const std::int64_t first = range.first + position;
            auto next = alignments_.begin() + first;
            search.run(batch, terms(first, batch.size()), 1, report, [&](std::span<const Alignment> ranking) {
              if (job_.after_iteration) totals.add(*next, ranking.front());
              *next++ = ranking.front();
            });
            add(batch, first, iteration);
            done_before_batch += batch.size();
          });
    }
    sums_->combine(crew_);
    if (job_.after_iteration) job_.after_iteration(totals.combine(crew_, iteration));
  }

  Stack new_stack() const {
    return Internals::make<Stack>(
        std::make_shared<StackState>(state_of(context_).store, treatment_.shape, Domain::real, classes_));
  }

  std::vector<Likeness> find_likest(const Stack& references) const {
    PoseSearch search(context_, treatment_.for_averages(), noise_, references, search_);
    std::vector<Likeness> likest;
    search.run(
        references, std::vector<ParticleTerms>(classes_), 2, {}, [&](std::span<const Alignment> ranking) {
          const auto other = std::find_if(ranking.begin(), ranking.end(), [&](const Alignment& a) {
            return a.reference != std::ssize(likest);
          });
          likest.push_back(other == ranking.end() ? Likeness() : Likeness{other->reference, other->score});
        });
    return likest;
  }

  Stack next_references(std::int64_t iteration) const {
    const HalfSets halves(context_, *sums_, treatment_);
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
         choose_moves(sizes, merges ? find_likest(filtered()) : std::vector<Likeness>())) {
      averages.set(split, halves.averages[0][split]);
      averages.set(freed, halves.averages[1][split]);
      sizes[freed] = halves.sizes[1][split];
      sizes[split] = halves.sizes[0][split];
    }
    return centred(filtered());
  }

  /// By whole pixels, which blurs nothing.
  Stack centred(const Stack& references) const {
    const auto limit = static_cast<double>(shift_limit(search_, treatment_.shape));
    std::vector<Pose> poses;
    for (const Complex centre : centres_of_mass(context_, references, treatment_.mask))
      poses.push_back({0, std::clamp<double>(-std::round(centre.re), -limit, limit),
                       std::clamp<double>(-std::round(centre.im), -limit, limit)});
    return transform(context_, references, poses);
  }

  /// A class that the last iteration left empty takes every second particle of the largest.
  void fill_empty_classes() {
    std::vector<std::vector<std::int64_t>> members(classes_);
    for (std::int64_t i = 0; i < particles_.size(); ++i) {
      if (alignments_[i].status == Status::ok) members[alignments_[i].reference].push_back(i);
    }
    bool changed = false;
    for (std::int64_t c = 0; c < classes_; ++c) {
      if (!members[c].empty()) continue;
      auto& largest = *std::max_element(members.begin(), members.end(),
                                        [](const auto& a, const auto& b) { return a.size() < b.size(); });
      const std::vector<std::int64_t> all = std::exchange(largest, {});
      for (std::size_t i = 0; i < all.size(); ++i) (i % 2 == 0 ? largest : members[c]).push_back(all[i]);
      for (const std::int64_t moved : members[c]) alignments_[moved].reference = c;
      changed = true;
    }
    if (!changed) return;
    sums_.emplace(context_, treatment_, classes_, 2);
    add(own_, share_.first, options_.iterations);
    sums_->combine(crew_);
  }

  Classification result() {
    const HalfSets halves(context_, *sums_, treatment_);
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
      if (resolution) *resolution *= treatment_.pixel_size.value_or(1);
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
  const ClassifyJob& job_;
  Crew& crew_;
  Range share_;
  Stack own_;
  std::int64_t resumed_;  ///< the iteration, or -1
  ClassifyProgress progress_;
  Pulse pulse_;
  Treatment treatment_;
  std::vector<ParticleTerms> terms_;  ///< of the share
  AlignOptions search_;
  NoiseModel noise_;
  std::vector<Alignment> alignments_;
  std::optional<ClassSums> sums_;
};

}  // namespace

Classification classify(Context& context, const Stack& particles, std::int64_t classes,
                        const ClassifyOptions& options, const ClassifyJob& job) {
  if (classes < 1) throw InvalidArgument(fmt::format("classify cannot make {} classes", classes));
  if (options.iterations < 1)
    throw InvalidArgument(fmt::format("classify cannot take {} iterations", options.iterations));
  if (classes > particles.size())
    throw InvalidArgument(
        fmt::format("{} classes need at least as many particles, not {}", classes, particles.size()));
  require_shift_limit("classify", options.max_shift);
  return Classifier(context, particles, classes, options, job).run();
}

}  // namespace detail

Classification classify(Context& context, const Stack& particles, std::int64_t classes,
                        const ClassifyOptions& options) {
  detail::Crew alone;
  return detail::classify(context, particles, classes, options, {alone});
}

}  // namespace imgcache
