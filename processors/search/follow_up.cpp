#include "search/follow_up.hpp"

#include "pick/spacing.hpp"
#include "search/climb.hpp"

namespace imgcache::detail {
namespace {

/// Finds the trials of the exact grid about a pose.
class GridNeighbours {
 public:
  static constexpr int directions = 7;
  static constexpr int most = directions * 3 * 9;

  GridNeighbours(const SearchGrid& grid, std::string_view symmetry)
      : grid_(grid), group_(symmetry_rotations(symmetry)) {
    for (const Orientation& direction : grid.orientations.directions)
      along_.push_back(direction_along(view_axes(direction)));
  }

  struct Neighbour {
    MapPose pose;
    std::int64_t direction;
    MapPose own;  ///< the given pose, as the symmetry brings it to this one
  };

  std::vector<Neighbour> about(const MapPose& pose) const {
    std::vector<Neighbour> found;
    const OrientationGrid& orientations = grid_.orientations;
    const double farthest = grid_.defoci.back();
    for (const auto& [likeness, direction, copy] : nearest_directions(direction_along(pose.view))) {
      ViewAxes own{};
      for (std::size_t i = 0; i < 3; ++i) {
        own.x[i] = static_cast<float>(dot(group_[copy][i], to_vector3(pose.view.x)));
        own.y[i] = static_cast<float>(dot(group_[copy][i], to_vector3(pose.view.y)));
      }
      const ViewAxes unturned = view_axes(orientations.directions[direction]);
      const double turns = std::atan2(dot(to_vector3(own.x), to_vector3(unturned.y)),
                                      dot(to_vector3(own.x), to_vector3(unturned.x))) /
                           (2 * std::numbers::pi);
      for (const int later : {-1, 0, 1}) {
        const double turn = (std::round(turns * orientations.turns) + later) / orientations.turns;
        for (int higher = -4; higher <= 4; ++higher) {
          const double defocus = (std::round(pose.defocus / defocus_step) + higher) * defocus_step;
          if (std::abs(defocus) > farthest) continue;
          found.push_back({{turned_in_plane(unturned, unit_turn(turn)), std::round(pose.x),
                            std::round(pose.y), static_cast<float>(defocus)},
                           direction,
                           {own, pose.x, pose.y, pose.defocus}});
        }
      }
    }
    return found;
  }

 private:
  using Nearness = std::tuple<double, std::int64_t, std::size_t>;

  std::vector<Nearness> nearest_directions(const Vector3& along) const {
    const double near = cos_sin_degrees(std::min(2 * grid_.orientations.step, 180.0)).cos - 1e-6;
    std::vector<Nearness> found;
    for (std::size_t copy = 0; copy < group_.size(); ++copy) {
      const Vector3 own = rotated(group_[copy], along);
      for (std::int64_t i = 0; i < std::ssize(along_); ++i) {
        if (dot(own, along_[i]) >= near) found.emplace_back(dot(own, along_[i]), i, copy);
      }
    }
    std::ranges::sort(found, std::greater());
    found.resize(std::min<std::size_t>(found.size(), directions));
    return found;
  }

  const SearchGrid& grid_;
  std::vector<Rotation> group_;
  std::vector<Vector3> along_;
};

constexpr int probes = 16;

/// A molecule leaves only noise once it is taken away, but a crystal or an edge leaves much that is like it
/// in other orientations. Gives the deviation of what is left, or 1 where noise would leave as much.
std::vector<double> deviations_left(Patches& patches, std::span<const Lead> tops) {
  std::vector<Trial> trials;
  for (const Lead& top : tops) trials.push_back({top.pose, static_cast<int>(trials.size())});
  patches.subtract(trials);
  std::vector<Trial> others;
  for (Trial trial : trials) {
    for (int i = 0; i < probes; ++i) {
      constexpr double golden_angle = 137.508;
      trial.pose.view =
          view_axes({golden_angle * i, std::acos(1 - (2.0 * i + 1) / probes) * 180 / std::numbers::pi,
                     golden_angle * i * i});
      others.push_back(trial);
    }
  }
  const std::vector<TrialScores> scores = patches.scores(others, 2);
  std::vector<double> deviations;
  for (auto own = scores.begin(); own != scores.end(); own += probes) {
    constexpr double by_chance = 2;
    double variance = 0;
    for (const TrialScores& one : std::span(own, probes)) {
      for (const float score : one) variance += score * score / (probes * 9);
    }
    deviations.push_back(std::sqrt(std::max(variance - by_chance, 1.0)));
  }
  return deviations;
}

/// The positions of the best of those that are within a distance of each other.
std::vector<std::size_t> distinct(std::span<const Lead> leads, double distance) {
  std::vector<ScoredPlace> places;
  for (const Lead& lead : leads) places.push_back({lead.pose.x, lead.pose.y, lead.score});
  return best_apart(places, distance);
}

/// For each patch, the position and score of its best trial. A patch's trials come together.
std::vector<std::pair<std::size_t, float>> best_trials(Patches& patches, const std::vector<Trial>& trials) {
  const std::vector<TrialScores> scores = patches.scores(trials, 1);
  std::vector<std::pair<std::size_t, float>> best;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    const float score = std::ranges::max(scores[i]);
    if (i == 0 || trials[i].patch != trials[i - 1].patch) best.emplace_back(i, score);
    if (score > best.back().second) best.back() = {i, score};
  }
  return best;
}

/// A top with the score of the best trial of the exact grid near it.
struct GridPeak {
  Lead top;
  std::int64_t direction;
};

std::vector<GridPeak> grid_peaks(const SearchInputs& inputs, std::string_view symmetry,
                                 std::span<const Lead> tops) {
  const GridNeighbours grid(inputs.plan.exact, symmetry);
  std::vector<GridPeak> peaks;
  with_patches(inputs, inputs.plan.exact_gain, tops, GridNeighbours::most,
               [&](Patches& patches, std::span<const Lead> some) {
                 std::vector<GridNeighbours::Neighbour> neighbours;
                 std::vector<Trial> trials;
                 for (int patch = 0; patch < std::ssize(some); ++patch) {
                   for (const auto& neighbour : grid.about(some[patch].pose)) {
                     neighbours.push_back(neighbour);
                     trials.push_back({neighbour.pose, patch});
                   }
                 }
                 for (const auto& [i, score] : best_trials(patches, trials))
                   peaks.push_back({{neighbours[i].own, score}, neighbours[i].direction});
               });
  return peaks;
}

/// Each lead at the defocus of the grid that suits it best.
std::vector<Lead> refocused(const SearchInputs& inputs, const RadialCurve& gain,
                            std::span<const Lead> leads) {
  const std::vector<double>& defoci = inputs.plan.exact.defoci;
  std::vector<Lead> best;
  with_patches(inputs, gain, leads, static_cast<int>(defoci.size()),
               [&](Patches& patches, std::span<const Lead> some) {
                 std::vector<Trial> trials;
                 for (int patch = 0; patch < std::ssize(some); ++patch) {
                   for (const double defocus : defoci) {
                     trials.push_back({some[patch].pose, patch});
                     trials.back().pose.defocus = static_cast<float>(defocus);
                   }
                 }
                 for (const auto& [i, score] : best_trials(patches, trials))
                   best.push_back({trials[i].pose, score});
               });
  return best;
}

/// The tops with all frequencies.
std::vector<Lead> sharpened(const SearchInputs& inputs, const RadialCurve& whole_band,
                            std::span<const Lead> leads) {
  const MapSearchPlan& plan = inputs.plan;
  const auto tops_of = [&](std::span<const Lead> starts) {
    return climb(inputs, whole_band, starts,
                 {{plan.peak_width, 0.7 * plan.peak_width}, 1, defocus_step, plan.sharp_width}, -INFINITY);
  };
  if (plan.exact.defoci.size() == 1) return tops_of(leads);
  // A faded template cannot tell the defocus, and a sharp one only at nearly the right angles.
  return tops_of(refocused(inputs, whole_band, tops_of(refocused(inputs, whole_band, leads))));
}

}  // namespace

std::vector<Pick> follow_up(const SearchInputs& inputs, std::string_view symmetry,
                            std::span<const Lead> leads, double min_distance,
                            std::vector<float>& passed_over) {
  const MapSearchPlan& plan = inputs.plan;
  const PixelGrid& fine = inputs.image.fine;
  const OrientationGrid& screen = plan.screen.orientations;
  const double defoci =
      static_cast<double>(plan.exact.defoci.size()) / static_cast<double>(plan.screen.defoci.size());
  const std::vector<Lead> all = climb(
      inputs, plan.exact_gain, leads,
      {{screen.step, screen.turn()}, plan.screen.sampling.x / fine.x, defocus_step * defoci, plan.peak_width},
      plan.least_peak());
  std::vector<Lead> tops;
  for (const std::size_t i : distinct(all, std::min(min_distance / fine.x, 1.5))) tops.push_back(all[i]);

  std::vector<GridPeak> peaks;
  std::vector<Lead> passing;
  for (const GridPeak& peak : grid_peaks(inputs, symmetry, tops)) {
    if (peak.top.score < plan.least_peak()) {
      passed_over.push_back(peak.top.score);
      continue;
    }
    peaks.push_back(peak);
    passing.push_back(peak.top);
  }

  const RadialCurve whole_band(curve_steps + 1, 1);
  const std::vector<Lead> sharp = sharpened(inputs, whole_band, passing);
  std::vector<Pick> picks;
  with_patches(inputs, whole_band, sharp, probes, [&](Patches& patches, std::span<const Lead> some) {
    for (const double deviation : deviations_left(patches, some)) {
      const auto& [pose, score] = sharp[picks.size()];
      const GridPeak& peak = peaks[picks.size()];
      const Orientation orientation = orientation_of(pose.view);
      picks.push_back({.x = inputs.image.live.original_x(pose.x * fine.x),
                       .y = inputs.image.live.original_y(pose.y * fine.y),
                       .reference = peak.direction,
                       .alpha = wrap_degrees(-orientation.psi),
                       .score = std::max(score, peak.top.score) / deviation,
                       .orientation = orientation,
                       .peak = peak.top.score,
                       .defocus = pose.defocus});
    }
  });
  return picks;
}

}  // namespace imgcache::detail
