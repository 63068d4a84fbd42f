#pragma once

#include <optional>

#include "drift/power_model.hpp"
#include "drift/sightings.hpp"

namespace imgcache::detail {

/// The window that all frames cover at positions in this range, but at least half of a frame.
Windows shared_window(Shape shape, const std::array<Point, 2>& range);

/// Finds whole frames of one shape, among each other or against reference frames. A search looks at every
/// position, through a window that stays. A refinement climbs to the top, through one that follows.
class FrameMatcher {
 public:
  /// `uniform` is as for FrequencyBand.
  FrameMatcher(Context& context, Shape shape, bool uniform = false);

  /// Whether the frames are large enough to be compared.
  bool can_compare() const { return band_.rings() > 0; }

  /// Frames that are known to be `faint` start from their sum, not from one of them.
  void search_among(Series& series, bool faint = false) const;
  void refine_among(Series& series) {
    pattern_ = series.pattern;
    refine(series, true);
  }

  /// Takes frames that were found as the reference. Later positions are counted as theirs are.
  void adopt(const Series& reference);
  /// What the reference's own frames reach against the rest of it.
  double usual_significance() const { return usual_significance_; }
  void search(Series& series);
  void refine(Series& series) { refine(series, false); }

 private:
  struct Target {
    BandSum sum;
    RingWeights weights;
    bool knows_pattern = false;
  };
  struct Attempt {
    Sightings sightings;
    float pattern;
    bool knows_pattern;
  };

  PlacedBands whole_bands(const Series& series, std::optional<int> rings = std::nullopt) const;
  Target target_of(const PlacedBands& frames, float& pattern, bool for_search) const;
  /// One round. Returns whether it changed much.
  bool look(PlacedBands& frames, const Target& target, Sightings& sightings) const;
  Attempt converge(PlacedBands frames, RingWeights weights, Sightings sightings) const;
  void refine(Series& series, bool among);
  void fit_window_to(const Sightings& sightings);

  Context& context_;
  Shape shape_;
  FrequencyBand band_;
  float pattern_ = 0;

  std::optional<Series> reference_;
  double usual_significance_ = 0;
  Target coarse_;
  /// The positions that the window of the fine target allows.
  std::optional<std::array<Point, 2>> allowed_;
  Target fine_;
};

}  // namespace imgcache::detail
