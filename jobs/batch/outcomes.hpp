#pragma once

#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>

#include "batch/tasks.hpp"

namespace imgcache::jobs {

/// What became of a task.
struct Outcome {
  explicit Outcome(const Task& task);
  Outcome() = default;

  /// Takes what it can of a message or of the summary of the task's run.
  void add(const JobMessage& message);
  void add(const JobSummary& summary);

  InputResult result;
  std::int64_t resumed = 0;
  Failures failures;
};

/// `text`, with the input's name before it.
std::string about(const std::string& input, const std::string& text);

/// The failure by which a task is skipped.
std::exception_ptr being_written(const std::string& path);

/// Gathers the outcomes of tasks, by their numbers, and gives them out in order. A task is complete once its
/// work is done and its datasets are in their files. Any thread may call it.
class Outcomes {
 public:
  explicit Outcomes(Log& log) : log_(log) {}

  /// Each call is answered by one of settle().
  void expect(std::size_t task);
  void set(std::size_t task, Outcome outcome);
  /// An Error fails the task, or skips it if another program is writing a file. Anything else is thrown by
  /// take().
  void settle(std::size_t task, const std::exception_ptr& failure = nullptr);

  /// The outcome, if it is complete now or within `patience`.
  std::optional<Outcome> take(std::size_t task, std::chrono::milliseconds patience = {});

 private:
  struct Open {
    std::optional<Outcome> outcome;
    int unsettled = 0;
    std::exception_ptr failure;
  };

  Log& log_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::size_t, Open> open_;
};

/// For rank 0.
std::string packed(const Outcome& outcome);
Outcome unpack_outcome(const Task& task, std::string_view bytes);

}  // namespace imgcache::jobs
