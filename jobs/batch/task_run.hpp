#pragma once

#include "batch/fingerprints.hpp"
#include "batch/held_datasets.hpp"
#include "core/collectives.hpp"

namespace imgcache::jobs {

/// What the tasks of a job with RunOptions::each share.
struct TaskSetting {
  const JobKind& kind;
  const FileJob& job;
  Log& log;
  Fingerprints* fingerprints;  ///< may be null
  HeldDatasets& held;
  Outcomes& outcomes;
};

/// One task, in three steps that different threads may take. An Error fails only this task, unless no other
/// would fare better.
class TaskRun {
 public:
  /// Opens the input, and starts it on its way to the device of `outer`, whose cache must exist.
  TaskRun(const TaskSetting& setting, Run& outer, const Task& task, std::size_t number);
  TaskRun(const TaskRun&) = delete;
  TaskRun& operator=(const TaskRun&) = delete;

  /// On the thread of `outer`.
  void work();
  /// Gives the outputs their names, or the datasets to be held, and reports the outcome.
  void commit();

 private:
  void attempt(const std::function<void()>& step);

  const TaskSetting& setting_;
  Run& outer_;
  const Task& task_;
  std::size_t number_;
  Outcome outcome_;
  std::optional<detail::FileState> before_;  ///< of its input
  std::exception_ptr failure_;
  Timeline::Clock::time_point began_;
  std::optional<Fingerprint> fingerprint_;
  std::optional<Input> input_;
  Log log_;
  detail::SingleRank alone_;
  std::optional<Run> run_;
};

}  // namespace imgcache::jobs
