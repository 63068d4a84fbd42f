#pragma once

#include <functional>
#include <imgcache/processors/average.hpp>
#include <imgcache/processors/classify.hpp>
#include <optional>

#include "core/crew.hpp"

// Averaging and classification for jobs that several devices share, or that are resumed.

namespace imgcache::detail {

/// Every member's averager then holds the particles of all.
void combine(Averager& averager, Crew& crew);

/// All that an iteration needs of those before it.
struct IterationStart {
  std::int64_t iteration;
  Stack references;
};

/// How the particles that an iteration took, on all members, have fared.
struct IterationEnd {
  std::int64_t iteration;
  double mean_score;
  std::int64_t compared;  ///< those that had a class before, in this run
  std::int64_t changed;   ///< those of them that now have another
};

struct ClassifyJob {
  Crew& crew;
  /// These two count only for the leader.
  std::optional<IterationStart> resume{};
  std::function<void(const IterationStart&)> on_iteration{};
  /// All members give one, or none does.
  std::function<void(const IterationEnd&)> after_iteration{};
};

/// Each member gives all particles, keeps its share of them on its device, and gets the whole result. The
/// progress is that of its share.
Classification classify(Context& context, const Stack& particles, std::int64_t classes,
                        const ClassifyOptions& options, const ClassifyJob& job);

}  // namespace imgcache::detail
