// Each step measures the slope of the likelihood at every patch of every frame, and solves for the most
// probable motion of a parabola with those slopes. The whole frame's path is a random walk. The bending is a
// sum of products of a mode over the frame and one over time. The data choose the size of both priors, so a
// specimen that does not bend is not bent.

#include "drift/motion_fit.hpp"

#include <numbers>
#include <numeric>

#include "drift/frame_matcher.hpp"
#include "drift/smooth_field.hpp"

namespace imgcache::detail {
namespace {

/// A frame's position as the data alone have it.
struct Observation {
  Point at;
  double precision;
};

/// The most probable random walk, by Kalman's filter. The size of its steps is `pace` times the most likely
/// factor.
std::vector<Point> smoothed_path(const std::vector<Observation>& observed, const std::vector<double>& pace) {
  const std::size_t count = observed.size();
  std::vector<Point> path(count);
  std::vector<double> variances(count);
  const auto filter = [&](double factor) {
    double misfit = 0;
    Point at{};
    double variance = 1e8;
    for (std::size_t i = 0; i < count; ++i) {
      variance += std::pow(factor * pace[i], 2);
      const Point surprise = observed[i].at - at;
      const double spread = 1 + variance * observed[i].precision;
      misfit +=
          (surprise[0] * surprise[0] + surprise[1] * surprise[1]) * observed[i].precision / (2 * spread) +
          std::log(spread);
      path[i] = at = at + surprise * (1 - 1 / spread);
      variances[i] = variance /= spread;
    }
    return misfit;
  };
  std::vector<double> factors(24);
  std::ranges::generate(factors, [factor = 0.002]() mutable { return factor *= 1.5; });
  std::vector<double> misfits(factors.size());
  std::ranges::transform(factors, misfits.begin(), filter);
  const double factor = factors[std::ranges::min_element(misfits) - misfits.begin()];
  filter(factor);
  for (std::size_t i = count - 1; i > 0; --i) {
    const double share = variances[i - 1] / (variances[i - 1] + std::pow(factor * pace[i], 2));
    path[i - 1] = path[i - 1] + (path[i] - path[i - 1]) * share;
  }
  return path;
}

/// The dose before each frame in e/A^2, or a usual one.
std::vector<double> doses_before(std::int64_t frames, double dose) {
  std::vector<double> doses(frames);
  for (std::int64_t i = 0; i < frames; ++i)
    doses[i] = static_cast<double>(i) * (dose > 0 ? dose : 50 / static_cast<double>(frames));
  return doses;
}

/// A row for each frame. The ice moves most in the first few e/A^2, and then creeps.
Matrix bending_terms(const std::vector<double>& doses) {
  Matrix terms(std::ssize(doses), 6);
  for (auto to = terms.values.begin(); const double dose : doses) {
    const double angle = std::numbers::pi * dose / doses.back();
    to = std::ranges::copy(
             std::array{0.4 * (1 - std::exp(-dose / 2)), 1 - std::exp(-dose / 8), 0.7 * dose / doses.back(),
                        0.2 * std::sin(angle), 0.07 * std::sin(2 * angle), 0.03 * std::sin(3 * angle)},
             to)
             .out;
  }
  return terms;
}

Windows movie_patches(const Series& series, const LitArea& lit, int halvings) {
  const Windows shared = shared_window(series.frames.images.shape(), position_range(series.sightings));
  const Shape region = shared.size;
  const std::int64_t side = shortest_side(region) >= 1600 ? 256 : shortest_side(region) >= 400 ? 128 : 64;
  const Shape patch{std::min(side, region.nx), std::min(side, region.ny)};
  // Neighbours overlap by about their edges, so that each pixel counts once.
  const auto count = [&](std::int64_t length) {
    return std::max<std::int64_t>((length + side / 2) / (side - side / 16), 1);
  };
  const Windows all =
      patch_grid(shared.corners.front(), region, patch, {count(region.nx), count(region.ny)}, 1.0 / 16);
  Windows kept = all;
  std::erase_if(kept.corners, [&](Offset corner) { return !lit.holds({corner, patch}, halvings); });
  return 10 * kept.count() >= all.count() ? kept : all;
}

class MotionFit {
 public:
  MotionFit(Context& context, const Series& series, Windows patches, const Wear& wear, bool local)
      : context_(context),
        series_(series),
        local_(local),
        frames_(series.size()),
        patches_(std::move(patches)),
        // Single frames show nothing finer than this many angstroms.
        band_(context, patches_.size, std::clamp(wear.pixel_size / 6.5, 0.25, FrequencyBand::widest), false),
        doses_(doses_before(frames_, wear.dose)),
        path_(positions_of(series.sightings)),
        bend_{Matrix(frames_, patches_.count()), Matrix(frames_, patches_.count())},
        placed_(cut_bands(context, series.frames, band_, patches_, positions())) {
    for (std::int64_t frame = 0; frame < frames_; ++frame)
      placed_.members[frame] = series.sightings[frame].usable();
    pattern_ =
        PowerModel(context, band_, placed_, sum_bands(context, band_, placed_, band_.rings()), series.pattern)
            .pattern();
    for (std::int64_t frame = 0; frame < frames_ && wear.dose > 0; ++frame) {
      for (const double frequency : band_.frequencies)
        placed_.survival.push_back(static_cast<float>(wear.survival(frame, frequency)));
    }
  }

  /// Climbs within a share of the band, until the steps are below so many radians at its limit.
  void climb(double width, double tolerance, int most_steps) {
    const int rings = band_.rings_within(width);
    const double radian = 1 / (2 * std::numbers::pi * band_.edges[rings - 1]);
    std::optional<PowerModel> model;
    for (int step = 0; step < most_steps; ++step) {
      const BandSum sum = sum_bands(context_, band_, placed_, rings);
      if (!model) model.emplace(context_, band_, placed_, sum, pattern_);
      const RingWeights weights = model->weights();
      const auto slopes = slopes_of(context_, band_, placed_, sum, weights);
      measure_frames(slopes, *model, weights);
      if (local_ && step == 0)
        modes_.emplace(FieldKind{4, 0.15, false}, series_.frames.images.shape(), patches_, slopes);
      move_path(2 * radian);
      if (local_) move_bend(slopes);

      const auto before = std::exchange(placed_.positions, positions());
      // A move of all frames together changes nothing.
      double squares = 0;
      for (std::size_t i = 0; i < before.size(); ++i) {
        const std::size_t first = i % patches_.count();
        for (int axis = 0; axis < 2; ++axis)
          squares += std::pow(placed_.positions[i][axis] - before[i][axis] - placed_.positions[first][axis] +
                                  before[first][axis],
                              2);
      }
      if (std::sqrt(squares / static_cast<double>(before.size())) < tolerance * radian) return;
    }
  }

  std::vector<Drift> drift(int halvings) const {
    constexpr int nodes = 21;
    std::vector<Drift> all;
    for (std::int64_t frame = 0; frame < frames_; ++frame) {
      const Point at = (path_[frame] - path_[0]) * std::ldexp(1, halvings);
      const Sighting& own = series_.sightings[frame];
      all.push_back({at[0], at[1], 0, totals_[frame].score(), own.usable() ? Status::ok : own.status});
    }
    if (!bends_) return all;
    const Matrix modes = modes_.value().at_nodes(nodes, path_[0] * -1);
    const std::array values{over_time_ * (sizes_[0] * modes), over_time_ * (sizes_[1] * modes)};
    const double scale = std::ldexp(1, halvings);
    for (std::int64_t frame = 0; frame < frames_; ++frame) {
      for (std::int64_t node = 0; node < modes.columns; ++node) {
        for (const Matrix& along : values)
          all[frame].local.push_back(static_cast<float>(along(frame, node) * scale));
      }
    }
    return all;
  }

 private:
  std::vector<Point> positions() const {
    std::vector<Point> all;
    all.reserve(frames_ * patches_.count());
    for (std::int64_t frame = 0; frame < frames_; ++frame) {
      for (std::int64_t patch = 0; patch < patches_.count(); ++patch)
        all.push_back({path_[frame][0] + bend_[0](frame, patch), path_[frame][1] + bend_[1](frame, patch)});
    }
    return all;
  }

  /// A frame's precision is that against a reference which does not move with the others.
  void measure_frames(const std::vector<PeakSlope>& slopes, const PowerModel& model,
                      const RingWeights& weights) {
    const std::int64_t count = patches_.count();
    totals_.clear();
    precisions_.clear();
    for (std::int64_t frame = 0; frame < frames_; ++frame) {
      const auto own = slopes.begin() + frame * count;
      const PeakSlope& total = totals_.emplace_back(std::accumulate(own, own + count, PeakSlope()));
      const float* const survival =
          placed_.survival.empty() ? nullptr : &placed_.survival[frame * band_.rings()];
      const double expected = model.expected_curvature(weights, survival) * static_cast<double>(count);
      precisions_.push_back(placed_.members[frame]
                                ? std::max((total.curvature[0] + total.curvature[1]) / 2.0, 0.7 * expected)
                                : 0);
    }
    const double sum = std::accumulate(precisions_.begin(), precisions_.end(), 1e-30);
    for (double& precision : precisions_) precision /= std::max(1 - precision / sum, 0.5);
  }

  void move_path(double longest) {
    std::vector<Observation> observed;
    std::vector<double> pace;
    for (std::int64_t frame = 0; frame < frames_; ++frame) {
      const double precision = precisions_[frame];
      const Point step =
          Point{totals_[frame].gradient[0], totals_[frame].gradient[1]} * (precision > 0 ? 1 / precision : 0);
      // A faint frame's step may be long, but it counts for as little.
      const double limit = longest + 3 / std::sqrt(precision + 1e-30);
      observed.push_back(
          {path_[frame] + step * std::min(limit / (separation(step, {}) + 1e-30), 1.0), precision});
      pace.push_back(1 + 4 * std::exp(-doses_[frame] / 6));
    }
    path_ = smoothed_path(observed, pace);
  }

  void move_bend(const std::vector<PeakSlope>& slopes) {
    // Only the differences between frames are measured, so the terms act about their weighted mean.
    const Matrix terms = bending_terms(doses_);
    const double sum = std::accumulate(precisions_.begin(), precisions_.end(), 1e-30);
    Matrix pressed = transposed(terms);
    for (std::int64_t term = 0; term < pressed.rows; ++term) {
      double* const row = &pressed(term, 0);
      const double mean = std::inner_product(precisions_.begin(), precisions_.end(), row, 0.0) / sum;
      for (std::int64_t frame = 0; frame < frames_; ++frame)
        row[frame] = precisions_[frame] * (row[frame] - mean);
    }
    const Eigensystem in_time = eigensystem(pressed * terms);
    over_time_ = terms * in_time.vectors;
    pressed = transposed(in_time.vectors) * pressed;

    const FieldModes& modes = modes_.value();
    ModeEvidence evidence{{}, Matrix(terms.columns, std::ssize(modes.curvatures()))};
    for (std::int64_t i = 0; i < terms.columns; ++i) {
      for (std::int64_t j = 0; j < evidence.curvatures.columns; ++j)
        evidence.curvatures(i, j) = in_time.values[i] * modes.curvatures()[j];
    }
    for (int axis = 0; axis < 2; ++axis) {
      Matrix gradients(frames_, patches_.count());
      std::ranges::transform(slopes, gradients.values.begin(),
                             [&](const PeakSlope& slope) { return slope.gradient[axis]; });
      Matrix pulls = transposed(over_time_) * gradients;
      const Matrix held = pressed * bend_[axis];
      for (std::int64_t i = 0; i < pulls.rows; ++i) {
        for (std::int64_t patch = 0; patch < pulls.columns; ++patch)
          pulls(i, patch) += modes.shares()[patch] * held(i, patch);
      }
      evidence.pulls[axis] = pulls * modes.at_patches();
    }

    constexpr double least_gain = 5;
    const auto [deviation, gain] = evidence.best_prior();
    bends_ = gain > least_gain;
    for (int axis = 0; axis < 2; ++axis) {
      sizes_[axis] = evidence.sizes(axis, bends_ ? deviation : 0);
      bend_[axis] = over_time_ * (sizes_[axis] * transposed(modes.at_patches()));
    }
  }

  Context& context_;
  const Series& series_;
  bool local_;
  std::int64_t frames_;
  Windows patches_;
  FrequencyBand band_;
  std::vector<double> doses_;

  std::vector<Point> path_;
  /// Along x and y, for each frame and patch.
  std::array<Matrix, 2> bend_;
  PlacedBands placed_;
  float pattern_ = 0;

  // Of the last step.
  std::vector<PeakSlope> totals_;
  std::vector<double> precisions_;
  std::optional<FieldModes> modes_;
  Matrix over_time_;
  std::array<Matrix, 2> sizes_;
  bool bends_ = false;
};

}  // namespace

std::vector<Drift> fit_motion(Context& context, const Series& series, const LitArea& lit, int halvings,
                              const Wear& wear, bool local) {
  MotionFit fit(context, series, movie_patches(series, lit, halvings), wear, local);
  // A narrow band reaches far, and a wide one is precise.
  for (const double width : {0.22, 0.36, 0.6}) fit.climb(width, 0.15, 5);
  fit.climb(1, 0.15, 3);
  fit.climb(1, 0.04, 4);
  return fit.drift(halvings);
}

}  // namespace imgcache::detail
