#include "drift/frame_matcher.hpp"

#include <algorithm>

namespace imgcache::detail {
namespace {

/// The frames that were found or, if they are too few to compare, all that can be used.
std::vector<bool> members_of(const Sightings& sightings) {
  const bool enough = count_found(sightings) >= 2;
  std::vector<bool> members;
  for (const Sighting& own : sightings) members.push_back(enough ? own.found() : own.usable());
  return members;
}

/// A small image has too few frequencies for any peak to be significant, so a high score counts too.
bool is_match(const PeakSlope& slope, double least_significance) {
  return slope.significance() > least_significance || slope.score() > 0.75;
}

/// Newton's step, but no more than a radian at the typical frequency. None away from a peak.
Point step_to_top(const PeakSlope& slope) {
  const auto [xx, yy, zz, xy, xz, yz] = slope.curvature;
  const double trace = double{xx} + yy + zz;
  if (!(trace > 0 && slope.value > 0)) return {};
  const Point gradient{slope.gradient[0], slope.gradient[1], slope.gradient[2]};
  const auto cross = [](const Point& a, const Point& b) {
    return Point{a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
  };
  const auto inner = [](const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; };
  const double ridge = 1e-4 * trace;
  const Point x{xx + ridge, xy, xz};
  const Point y{xy, yy + ridge, yz};
  const Point z{xz, yz, zz + ridge};
  const double determinant = inner(x, cross(y, z));
  const bool is_top = x[0] > 0 && cross(x, y)[2] > 0 && determinant > 0;
  const Point step = is_top ? Point{inner(cross(y, z), gradient), inner(cross(z, x), gradient),
                                    inner(cross(x, y), gradient)} *
                                  (1 / determinant)
                            : gradient * (1 / trace);
  return step * (1 / std::max(std::sqrt(inner(step, step) * trace / slope.value), 1.0));
}

double contrast_of(const PeakSlope& slope) {
  return slope.others_power > 0 ? slope.value / slope.others_power : 0;
}

/// Makes the frames members of a sum. If some have faded, that must not pass for noise.
void enrol(PlacedBands& frames, const Sightings& sightings, int rings) {
  frames.members = members_of(sightings);
  std::vector<double> contrasts;
  for (const Sighting& own : sightings) {
    if (own.found() && own.contrast > 0) contrasts.push_back(own.contrast);
  }
  // With few frames, the rest of the sum differs too much from one to the next.
  if (contrasts.size() < 6) return;
  const auto [least, most] = std::ranges::minmax(contrasts);
  if (most < 2 * least) return;
  for (const Sighting& own : sightings)
    frames.survival.insert(frames.survival.end(), rings,
                           static_cast<float>(std::clamp(own.contrast, least, most) / most));
}

/// Members move at the same time, so two of them each go half of the way.
double member_share(const PlacedBands& frames) {
  return 1 - 1 / static_cast<double>(std::max<std::int64_t>(std::ranges::count(frames.members, true), 2));
}

}  // namespace

Windows shared_window(Shape shape, const std::array<Point, 2>& range) {
  std::int64_t corner[3]{};
  std::int64_t size[3]{1, 1, 1};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t side = side_of(shape, axis);
    corner[axis] = std::llround(-range[0][axis]);
    const std::int64_t shared = side - std::llround(range[1][axis]) - corner[axis];
    size[axis] = std::clamp(shared, std::min(std::max<std::int64_t>(side / 2, 4), side), side);
    corner[axis] -= (size[axis] - shared) / 2;
  }
  return tapered({size[0], size[1], size[2]}, 1.0 / 24, {{corner[0], corner[1], corner[2]}});
}

FrameMatcher::FrameMatcher(Context& context, Shape shape, bool uniform)
    : context_(context), shape_(shape), band_(context, shape, FrequencyBand::widest, true, uniform) {}

PlacedBands FrameMatcher::whole_bands(const Series& series, std::optional<int> rings) const {
  return cut_bands(context_, series.frames, band_, tapered(shape_, 1.0 / 10, {{}}),
                   std::vector<Point>(series.size()), rings);
}

FrameMatcher::Target FrameMatcher::target_of(const PlacedBands& frames, float& pattern,
                                             bool for_search) const {
  const BandSum sum = sum_bands(context_, band_, frames, band_.rings());
  const PowerModel model(context_, band_, frames, sum, pattern);
  pattern = model.pattern();
  return {sum, for_search ? model.search_weights() : model.weights(), model.knows_pattern()};
}

bool FrameMatcher::look(PlacedBands& frames, const Target& target, Sightings& sightings) const {
  const auto tops = best_positions(context_, band_, frames, target.sum, target.weights);
  const auto slopes = slopes_of(context_, band_, frames, target.sum, target.weights, &tops);
  // A little above the highest of so many values of noise.
  const double least = std::sqrt(2 * std::log(2 * static_cast<double>(band_.size()))) + 0.8;
  const bool is_alone = std::ranges::count(frames.members, true) == 1;
  const double share = member_share(frames);
  std::int64_t changed = 0;
  for (std::size_t i = 0; i < sightings.size(); ++i) {
    Sighting& own = sightings[i];
    if (!own.usable()) continue;
    if (is_alone && frames.members[i]) {
      own.status = Status::ok;
      continue;
    }
    const bool found = is_match(slopes[i], least);
    const Point top = tops[i] + step_to_top(slopes[i]);
    if (found != own.found() || (found && separation(top, own.at) > 1)) ++changed;
    own = {frames.members[i] && own.found() && separation(top, own.at) < 2 ? own.at + (top - own.at) * share
                                                                           : top,
           found ? Status::ok : Status::no_match, slopes[i].significance(), slopes[i].score(),
           contrast_of(slopes[i])};
  }
  fill_gaps(sightings);
  return changed > std::ssize(sightings) / 50;
}

FrameMatcher::Attempt FrameMatcher::converge(PlacedBands frames, RingWeights weights,
                                             Sightings sightings) const {
  constexpr int most_rounds = 8;
  float pattern = weights.pattern;
  Target target{sum_bands(context_, band_, frames, band_.rings()), std::move(weights)};
  for (int round = 1; look(frames, target, sightings) && round < most_rounds && count_found(sightings) >= 2;
       ++round) {
    frames.positions = positions_of(sightings);
    frames.members = members_of(sightings);
    target = target_of(frames, pattern, true);
  }
  // Among many frames of noise, a pair may match by chance.
  const std::int64_t found = count_found(sightings);
  const std::int64_t usable = std::ranges::count_if(sightings, &Sighting::usable);
  if (found < 2 || (4 * found < usable && median_significance(sightings) < 7)) {
    for (Sighting& own : sightings) own = {.status = own.usable() ? Status::no_match : own.status};
  }
  return {std::move(sightings), pattern, target.knows_pattern};
}

void FrameMatcher::search_among(Series& series, bool faint) const {
  const std::vector<bool> usable = members_of(series.sightings);
  const std::int64_t count = std::ranges::count(usable, true);
  if (count < 2) return;
  PlacedBands all = whole_bands(series);
  all.members = usable;
  const PowerModel unmoved(context_, band_, all, sum_bands(context_, band_, all, band_.rings()), 0);
  PlacedBands one = all;
  one.members.assign(series.size(), false);
  one.members[series.typical] = true;

  // One frame is the sharpest start. Faint frames need the sum of all.
  const auto attempt = [&](float pattern) {
    const RingWeights weights = unmoved.blind_weights(pattern);
    const bool sums_first = faint && count > 8;
    Attempt first = converge(sums_first ? all : one, weights, series.sightings);
    if (count == 2 || 10 * count_found(first.sightings) >= 9 * count) return first;
    Attempt second = converge(sums_first ? one : all, weights, series.sightings);
    return count_found(second.sightings) > count_found(first.sightings) ? second : first;
  };
  Attempt best = attempt(0);

  // What unmoved frames share may be the specimen or the camera's pattern, which holds them where they are.
  const auto white = unmoved.shared_white_power();
  if (white && !(best.knows_pattern && best.pattern < *white / 4)) {
    const auto misfit = [&](const Attempt& tried) {
      all.positions = positions_of(tried.sightings);
      return PowerModel(context_, band_, all, sum_bands(context_, band_, all, band_.rings()), 0).misfit();
    };
    Attempt other = attempt(*white);
    if (count_found(other.sightings) >= 2 && misfit(other) < misfit(best)) best = std::move(other);
  }
  series.sightings = std::move(best.sightings);
  series.pattern = best.pattern;
  series.searched = std::move(all);
}

void FrameMatcher::adopt(const Series& reference) {
  reference_ = reference;
  reference_->searched.reset();
  allowed_.reset();
  PlacedBands frames = reference.searched ? *reference.searched : whole_bands(reference);
  frames.positions = positions_of(reference.sightings);
  frames.members = members_of(reference.sightings);
  coarse_ = target_of(frames, pattern_, true);
  const auto slopes = slopes_of(context_, band_, frames, coarse_.sum, coarse_.weights);
  Sightings& own = reference_->sightings;
  for (std::size_t i = 0; i < own.size(); ++i) {
    own[i].significance = slopes[i].significance();
    own[i].contrast = contrast_of(slopes[i]);
  }
  usual_significance_ = median_significance(own);
}

void FrameMatcher::search(Series& series) {
  PlacedBands frames = whole_bands(series, coarse_.weights.of_ring.size());
  look(frames, coarse_, series.sightings);
}

void FrameMatcher::fit_window_to(const Sightings& sightings) {
  const Series& reference = reference_.value();
  Sightings both = reference.sightings;
  both.insert(both.end(), sightings.begin(), sightings.end());
  auto [low, high] = position_range(both);
  bool fits = allowed_.has_value();
  for (int axis = 0; axis < 3; ++axis) {
    fits = fits && low[axis] >= (*allowed_)[0][axis] && high[axis] <= (*allowed_)[1][axis];
    // With room to spare, so that it need not be cut anew for every block.
    const auto most = static_cast<double>(side_of(shape_, axis) >> 5);
    const double spare = std::min(high[axis] - low[axis], most);
    low[axis] -= spare;
    high[axis] += spare;
  }
  if (fits) return;
  allowed_ = {low, high};
  PlacedBands frames = cut_bands(context_, reference.frames, band_, shared_window(shape_, *allowed_),
                                 positions_of(reference.sightings));
  enrol(frames, reference.sightings, band_.rings());
  fine_ = target_of(frames, pattern_, false);
}

void FrameMatcher::refine(Series& series, bool among) {
  constexpr int most_cuts = 12;
  constexpr int most_steps = 6;
  // A frame that the search did not find may still be near its neighbours, where chance has fewer places.
  const double least_nearby =
      std::clamp(0.3 * (among ? median_significance(series.sightings) : usual_significance_), 3.7, 5.0);
  Sightings& sightings = series.sightings;
  const std::vector<bool> members = among ? members_of(sightings) : std::vector<bool>(sightings.size());
  if (among && std::ranges::count(members, true) < 2) return;
  if (!among) fit_window_to(sightings);
  const Windows window = shared_window(shape_, among ? position_range(sightings) : allowed_.value());

  std::vector<Point> positions = positions_of(sightings);
  std::vector<PeakSlope> slopes;
  for (int cut = 0; cut < most_cuts; ++cut) {
    PlacedBands frames = cut_bands(context_, series.frames, band_, window, positions);
    if (among) enrol(frames, sightings, band_.rings());
    Target target = among ? target_of(frames, pattern_, false) : fine_;
    const double share = member_share(frames);
    for (int steps = 0; steps < most_steps; ++steps) {
      if (among && steps > 0) target.sum = sum_bands(context_, band_, frames, band_.rings());
      slopes = slopes_of(context_, band_, frames, target.sum, target.weights);
      double longest = 0;
      for (std::size_t i = 0; i < slopes.size(); ++i) {
        const Point step = step_to_top(slopes[i]) * (members[i] ? share : 1);
        frames.positions[i] = frames.positions[i] + step;
        if (sightings[i].usable()) longest = std::max(longest, separation(step, {}));
      }
      if (longest < (among ? 0.03 : 0.1)) break;
    }
    // The window holds a frame back by a share of how far it has moved since the cut.
    bool is_held_back = false;
    for (std::size_t i = 0; i < slopes.size(); ++i) {
      const PeakSlope& slope = slopes[i];
      if (!is_match(slope, least_nearby)) continue;
      const double softest = std::min(slope.curvature[0], slope.curvature[1]) / slope.value;
      const double bias =
          separation(frames.positions[i], positions[i]) * window.stiffness() / std::max(softest, 1e-9);
      const double noise = 1 / std::sqrt(std::max(softest * slope.value, 1e-9));
      is_held_back |= bias > std::clamp(noise / 4, 0.002, 0.01);
    }
    positions = std::move(frames.positions);
    if (!is_held_back) break;
  }

  for (std::size_t i = 0; i < sightings.size(); ++i) {
    if (!sightings[i].usable()) continue;
    sightings[i] = {positions[i], is_match(slopes[i], least_nearby) ? Status::ok : Status::no_match,
                    slopes[i].significance(), slopes[i].score()};
  }
}

}  // namespace imgcache::detail
