#pragma once

#include <imgcache/core/alignment.hpp>
#include <span>

#include "drift/bands.hpp"

namespace imgcache::detail {

/// Where the specimen is in one frame.
struct Sighting {
  Point at{};
  Status status = Status::no_match;
  double significance = 0;  ///< in standard deviations
  double score = 0;
  double contrast = 0;  ///< of the specimen, beside that in the other frames of its search

  bool found() const { return status == Status::ok; }
  bool usable() const { return found() || status == Status::no_match; }
};

using Sightings = std::vector<Sighting>;

/// Frames that are ready to be compared, with no sightings yet.
struct Series {
  /// `unit` scales all frames; if it is 0, it is set so that their deviation is about 1. A frame of far more
  /// contrast than the rest is scaled down, and a `foreign` first one is scaled to match them.
  Series(Context& context, const Stack& reduced, double& unit, bool foreign = false);

  std::int64_t size() const { return frames.size(); }
  void keep_first(std::int64_t count);

  ScaledFrames frames;
  Sightings sightings;
  std::int64_t typical = 0;             ///< a frame near the middle that has good contrast
  float pattern = 0;                    ///< the power of the camera's fixed pattern, as a search has found it
  std::optional<PlacedBands> searched;  ///< the bands that it used
};

double middle_value(std::vector<double> values);

/// Of the frames that were found.
std::int64_t count_found(const Sightings& sightings);
double median_significance(const Sightings& sightings);
Point median_position(const Sightings& sightings);
/// The lowest and the highest on each axis.
std::array<Point, 2> position_range(std::span<const Sighting> sightings);

std::vector<Point> positions_of(const Sightings& sightings);

/// Places the other frames between their neighbours that were found, or else at `otherwise`.
void fill_gaps(Sightings& sightings, const Point& otherwise = {});

/// The largest difference along any axis, in pixels or as a share of a shape.
double separation(const Point& a, const Point& b, Shape unit = {});

Point operator+(const Point& a, const Point& b);
Point operator-(const Point& a, const Point& b);
Point operator*(const Point& a, double factor);

}  // namespace imgcache::detail
