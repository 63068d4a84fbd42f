#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "classify/iterations.hpp"
#include "run/run.hpp"

namespace imgcache::jobs {

/// The start of the latest iteration of `classify`.
class SavedIteration {
 public:
  SavedIteration(Run& run, const std::string& path, Settings settings);

  /// What the checkpoint holds, if the job resumes.
  std::optional<detail::IterationStart> resumed();

  /// Saves it, unless iterations are so quick that saving each would slow the job.
  void offer(detail::IterationStart start);
  /// Saves the last that was offered, if that is still possible.
  void save_latest();

 private:
  using Clock = std::chrono::steady_clock;

  Run& run_;
  Checkpoint& checkpoint_;
  std::optional<detail::IterationStart> unsaved_;
  Clock::time_point next_save_;
};

}  // namespace imgcache::jobs
