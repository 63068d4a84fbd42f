#pragma once

#include <imgcache/processors/map_search.hpp>

#include "search/whitened_image.hpp"

namespace imgcache::detail {

/// Orientations count through the turns in the plane, and then through the directions.
struct OrientationGrid {
  OrientationGrid() = default;
  OrientationGrid(double between_directions, double between_turns, std::string_view symmetry);

  std::int64_t size() const { return std::ssize(directions) * turns; }
  double turn() const { return 360.0 / turns; }
  Orientation operator[](std::int64_t number) const;

  double step = 0;  ///< between directions, in degrees
  std::vector<Orientation> directions;
  int turns = 0;
};

struct AngularSteps {
  double between_directions;
  double between_turns;
};

/// Those of cisTEM's standard search.
constexpr AngularSteps standard_steps{2.5, 1.5};
constexpr double defocus_step = 200;

/// Every orientation at every defocus and pixel.
struct SearchGrid {
  std::int64_t size() const { return orientations.size() * std::ssize(defoci); }

  PixelGrid sampling;
  OrientationGrid orientations;
  std::vector<double> defoci;
};

/// The exact grid, and the cheapest one whose maps show nearly all peaks that reach the threshold on it.
struct MapSearchPlan {
  MapSearchPlan(const WhitenedImage& image, const SearchModel& model, const MapSearchOptions& options,
                AngularSteps steps);

  SearchGrid exact;
  /// Noise has one peak of this height on the exact grid, among the pixels that a molecule can be centred on.
  double one_false = 0;
  double threshold = 0;
  /// Where the steps are coarser than the standard ones, it fades the detail that they would miss.
  RadialCurve exact_gain;
  /// The turns, in degrees, that cost a score about a fifth: with that gain, and without.
  double peak_width = 0;
  double sharp_width = 0;

  /// What a pick must reach on the exact grid.
  double least_peak() const { return std::min(threshold, one_false); }

  SearchGrid screen;
  RadialCurve screen_gain;  ///< it favours the frequencies that the coarse grid keeps
  double screen_threshold = 0;
};

struct SearchInputs {
  Context& context;
  const WhitenedImage& image;
  const SearchModel& model;
  const MapSearchPlan& plan;
};

/// How far from the image's edges a molecule's centre must be.
constexpr double nearest_to_edge(double diameter) { return 0.4 * diameter; }

}  // namespace imgcache::detail
