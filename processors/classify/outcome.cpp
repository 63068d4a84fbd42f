#include "classify/outcome.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "classify/class_averages.hpp"
#include "core/angles.hpp"

namespace imgcache::detail {
namespace {

/// The pose of a particle whose centre is at (x, y) from that of its box.
Pose pose_from(double alpha, double x, double y, bool mirror) {
  const auto [cos, sin] = cos_sin_degrees(alpha);
  return {alpha, 0.0 - cos * x - sin * y, sin * x - cos * y + 0.0, mirror};
}

/// A class that is empty takes every second particle of the largest, and its sums.
void fill_empty_classes(std::vector<Alignment>& poses, std::vector<std::int64_t>& sources) {
  std::vector<std::vector<Alignment*>> members(sources.size());
  for (Alignment& each : poses) {
    if (each.status == Status::ok) members[each.reference].push_back(&each);
  }
  for (std::int64_t c = 0; c < std::ssize(members); ++c) {
    if (!members[c].empty()) continue;
    const auto largest = std::ranges::max_element(members, {}, &std::vector<Alignment*>::size);
    const std::vector<Alignment*> all = std::exchange(*largest, {});
    for (std::size_t i = 0; i < all.size(); ++i) (i % 2 == 0 ? *largest : members[c]).push_back(all[i]);
    for (Alignment* moved : members[c]) moved->reference = c;
    sources[c] = sources[largest - members.begin()];
  }
}

/// Numbers the classes by their sizes, and gives the earlier number of each.
std::vector<std::int64_t> sort_classes(std::vector<Alignment>& poses, std::int64_t classes) {
  std::vector<std::int64_t> sizes(classes);
  for (const Alignment& each : poses) {
    if (each.status == Status::ok) ++sizes[each.reference];
  }
  std::vector<std::int64_t> order(classes);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::int64_t c) { return sizes[c]; });
  std::vector<std::int64_t> places(classes);
  for (std::int64_t place = 0; place < classes; ++place) places[order[place]] = place;
  for (Alignment& each : poses) {
    if (each.status == Status::ok) each.reference = places[each.reference];
  }
  return order;
}

/// Says which classes are good, and how good. `held_out` and `shapes` are in their order.
void judge_classes(std::vector<ClassSummary>& classes, const WeightedSums& held_out,
                   const std::vector<ClassShape>& shapes, bool has_mean) {
  double finest = std::numeric_limits<double>::infinity();
  std::vector<std::pair<double, double>> details;
  for (std::int64_t c = 0; c < std::ssize(classes); ++c) {
    if (!shapes[c].is_typical()) continue;
    finest = std::min(finest, classes[c].resolution.value_or(finest));
    details.emplace_back(0, shapes[c].size);
    for (int shell = 0; shell < held_out.basis().shells; ++shell)
      details.back().first += held_out.snr(c, shell);
  }
  // A round molecule has no detail to measure. It counts if it is stronger than noise can be made to look,
  // unless most classes do show detail, among which it is a blur of particles that found no view.
  constexpr double beyond_noise = 15;
  constexpr double plain_detail = 2;
  const bool may_be_round = has_mean && weighted_quantile(details, 0.5) < plain_detail;
  for (std::int64_t c = 0; c < std::ssize(classes); ++c) {
    ClassSummary& summary = classes[c];
    summary.good = shapes[c].is_typical() &&
                   (summary.resolution || (may_be_round && shapes[c].round_snr > beyond_noise));
    const double likeness = std::exp(-shapes[c].distance * shapes[c].distance / 8);
    const double sharpness = summary.resolution ? std::min(finest / *summary.resolution, 1.0) : 0.2;
    summary.quality = summary.good ? (1 + likeness * sharpness) / 2 : likeness * sharpness / 2;
  }
}

}  // namespace

Classification outcome_of(Context& context, const Cohort& cohort, const Preprocessor& preprocessor,
                          const DiscGrid& grid, Learner& learner, std::int64_t classes, double max_shift) {
  const WeightedSums held_out = learner.validate();
  const std::vector<ClassShape> shapes = learner.shapes();

  // Each class of the result has a source among the learner's, which others may have joined.
  std::vector<std::int64_t> numbers = choose_mergers(shapes, classes);
  std::vector<std::int64_t> sources;
  for (std::int64_t c = 0; c < std::ssize(numbers); ++c) {
    if (numbers[c] == c) sources.push_back(c);
  }
  for (std::int64_t& number : numbers) number = std::ranges::find(sources, number) - sources.begin();

  std::vector<Alignment> own;
  std::vector<Pose> in_box;
  std::vector<float> probabilities;
  for (std::int64_t i = 0; i < cohort.own.size(); ++i) {
    const LikeliestPose& found = learner.poses()[i];
    const ParticleTerms& terms = cohort.own.terms[i];
    const auto pixels = [&](float steps) {
      return std::clamp(steps * grid.spacing / terms.pixel_ratio, -max_shift, max_shift);
    };
    const double alpha = wrap_degrees(360.0 * found.turns);
    const double x = pixels(found.shift.re);
    const double y = pixels(found.shift.im);
    const bool has_class = found.of_class >= 0;
    own.push_back(
        has_class ? Alignment{numbers[found.of_class], pose_from(alpha, x, y, found.mirror != 0), found.score}
                  : Alignment{.status = cohort.own.statuses[i]});
    in_box.push_back(has_class ? pose_from(alpha, x + terms.offset.x, y + terms.offset.y, found.mirror != 0)
                               : Pose());
    probabilities.push_back(found.probability);
  }
  std::vector<Alignment> poses = cohort.share.all_gather(std::move(own));
  fill_empty_classes(poses, sources);

  WeightedSums sorted(grid.basis, classes);
  std::vector<ClassShape> sorted_shapes;
  for (const std::int64_t c : sort_classes(poses, classes)) {
    std::ranges::copy(held_out.of(sources[c]), sorted.of(std::ssize(sorted_shapes)).begin());
    sorted_shapes.push_back(shapes[sources[c]]);
  }
  std::vector<ClassSummary> summaries(classes);
  const bool has_mean = learner.particles_have_a_mean();
  Stack averages = average_classes(context, cohort, preprocessor, poses, sorted, has_mean, summaries);
  judge_classes(summaries, sorted, sorted_shapes, has_mean);
  for (std::size_t i = 0; const Pose& pose : cohort.share.all_gather(std::move(in_box)))
    poses[i++].pose = pose;
  return {.averages = std::move(averages),
          .classes = std::move(summaries),
          .poses = std::move(poses),
          .probabilities = cohort.share.all_gather(std::move(probabilities)),
          .diameter = grid.diameter,
          .search_limit = 1 / grid.frequency(grid.basis.shells),
          .shift_spread = std::sqrt(learner.model().shift_variance) * grid.spacing,
          .noise = noise_by_ring(context, cohort, grid, learner.model().noise())};
}

}  // namespace imgcache::detail
