#pragma once

#include <functional>
#include <imgcache/core/communicator.hpp>
#include <imgcache/processors/classify.hpp>
#include <optional>
#include <string>

// Classification for jobs that several ranks share, or that are resumed.

namespace imgcache::detail {

/// All that an iteration needs of those before it.
struct IterationStart {
  std::int64_t iteration;
  std::string state;
  /// Without a state, the classes begin anew from these images, which have the particles' box.
  std::vector<float> references{};
};

/// How the particles that an iteration took, on all ranks, have fared.
struct IterationEnd {
  std::int64_t iteration;
  double mean_score;
  std::int64_t compared;  ///< those that had a class before, in this run
  std::int64_t changed;   ///< those of them that now have another
};

struct IterationHooks {
  /// These two count only on rank 0.
  std::optional<IterationStart> resume{};
  std::function<void(IterationStart)> before{};
  /// All ranks give one, or none does. Its iterations count on through the rounds.
  std::function<void(const IterationEnd&)> after{};
};

/// Each rank gives all particles, keeps its share of them on its device, and gets the whole result.
Classification classify(Context& context, const Stack& particles, std::int64_t classes,
                        const ClassifyOptions& options, Communicator& ranks, const IterationHooks& hooks);

}  // namespace imgcache::detail
