#pragma once

#include <complex>
#include <cstdint>
#include <imgcache/processors/align.hpp>
#include <map>
#include <vector>

#include "report/charts.hpp"

namespace imgcache::jobs {

/// What a report keeps of the particles' results: four bytes of each, and a few in full.
struct ResultStatistics {
  struct Particle {
    std::int64_t position;  ///< among those that were added
    Alignment found;
  };

  ResultStatistics(const AlignOptions& search, Shape box);

  /// For each particle in turn, with the offset that its search was centred on.
  void add(const Alignment& found, std::complex<double> known_offset);

  /// A few particles reach any limit, as junk does.
  bool shifts_pile_up() const { return at_limit > 3 && 20 * at_limit > std::ssize(scores); }
  /// What to say after "shifts".
  std::string describe_pile(std::string_view adjective = "") const;

  std::int64_t max_shift;
  std::int64_t particles = 0;
  std::map<Status, std::int64_t> failures;
  std::int64_t rejected = 0;  ///< by an earlier round, which is no failure

  // The rest is about the particles that have a result.
  std::vector<float> scores;
  std::int64_t mirrored = 0;
  std::int64_t with_known_offset = 0;
  std::int64_t at_limit = 0;  ///< on either axis
  Histogram angles{0, 360, 36};
  Histogram x_shifts;  ///< offsets from the centre of the search, which are what the limit bounds
  Histogram y_shifts;
  std::vector<Particle> best;   ///< the best first
  std::vector<Particle> worst;  ///< the worst first
};

}  // namespace imgcache::jobs
