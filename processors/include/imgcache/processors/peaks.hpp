#pragma once

#include <cstdint>
#include <imgcache/image/context.hpp>
#include <imgcache/processors/status.hpp>
#include <optional>
#include <vector>

// InvalidArgument is thrown for operands whose ranks differ, and for a negative max_shift. Threads may call
// these at once, each with its own context.

namespace imgcache {

/// The shift of a peak's top, below a pixel, and the largest value at a whole shift.
struct Peak {
  double dx = 0;
  double dy = 0;
  double dz = 0;
  double value = 0;
};

struct PeakOptions {
  std::optional<std::int64_t> max_shift{};  ///< on each axis; default: no limit
  bool centred = false;                     ///< the map has the zero shift on its centre pixel
};

/// The highest peak of a correlation map, and of equal ones that with the least shift.
/// NaNs are passed over; a map of nothing else gives a NaN value.
Peak find_peak(Context& context, const Image& map, const PeakOptions& options = {});
std::vector<Peak> find_peak(Context& context, const Stack& maps, const PeakOptions& options = {});

/// An image is its reference moved by (dx, dy, dz).
struct Match {
  std::int64_t reference = -1;  ///< position in the references; -1 unless the status is ok
  double dx = 0;
  double dy = 0;
  double dz = 0;
  double score = 0;  ///< the normalised correlation, -1 to 1, at the best whole shift
  Status status = Status::ok;
};

struct MatchOptions {
  std::optional<std::int64_t> max_shift{};  ///< on each axis; default: no limit
  bool texture = false;                     ///< reads the operands through their cached textures
  bool phase = false;                       ///< scores by phase correlation
  bool linear = false;                      ///< nothing wraps around, and shifts reach n - 1
  /// Searches every pair in float32. Otherwise a GPU first rules out most references in float16.
  bool exact = false;
  Progress progress{};
};

/// Each image's best reference and shift. References of another shape are clipped, about their mean, to the
/// images'. Blank and non-finite ones are passed over; InvalidArgument is thrown if that leaves none.
Match ccf_peaks(Context& context, const Image& image, const Stack& references,
                const MatchOptions& options = {});
std::vector<Match> ccf_peaks(Context& context, const Stack& images, const Stack& references,
                             const MatchOptions& options = {});

/// What ccf_matrix() finds.
struct ScoreMatrix {
  std::int64_t references = 0;
  /// A row for each image and a column for each reference. NaN where either is blank or not finite.
  std::vector<float> scores;
  std::vector<Match> matches;  ///< each image's best, and its status

  float operator()(std::int64_t image, std::int64_t reference) const {
    return scores[image * references + reference];
  }
};

/// As ccf_peaks(), with the score of every image against every reference, each at its own best shift.
ScoreMatrix ccf_matrix(Context& context, const Stack& images, const Stack& references,
                       const MatchOptions& options = {});

}  // namespace imgcache
