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

/// Above one half just for the good classes, which rank by their resolution and by how typical they are.
double quality_of(const ClassSummary& summary, const ClassShape& shape, double finest) {
  const double likeness = std::exp(-shape.distance * shape.distance / 8);
  if (!summary.resolution) return likeness / 10;
  return summary.good ? (1 + likeness * finest / *summary.resolution) / 2 : likeness / 2;
}

}  // namespace

Classification outcome_of(Context& context, const Cohort& cohort, const Preprocessor& preprocessor,
                          const SearchGrid& grid, Learner& learner, std::int64_t classes, double max_shift) {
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
  std::vector<ClassSummary> summaries;
  const auto order = sort_classes(poses, classes);
  for (const std::int64_t c : order) {
    std::ranges::copy(held_out.of(sources[c]), sorted.of(std::ssize(summaries)).begin());
    summaries.emplace_back();
  }
  Stack averages = average_classes(context, cohort, preprocessor, poses, sorted, summaries);
  double finest = std::numeric_limits<double>::infinity();
  for (std::size_t i = 0; i < order.size(); ++i) {
    summaries[i].good = summaries[i].resolution && shapes[sources[order[i]]].is_typical();
    if (summaries[i].good) finest = std::min(finest, *summaries[i].resolution);
  }
  for (std::size_t i = 0; i < order.size(); ++i)
    summaries[i].quality = quality_of(summaries[i], shapes[sources[order[i]]], finest);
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
