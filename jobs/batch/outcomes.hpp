#pragma once

#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>

#include "batch/tasks.hpp"
#include "io/file/file_stamp.hpp"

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

/// Takes a step of a task, and gives the Error by which that fails. One that no other task would escape is
/// thrown. `before` is the state in which the input's file was opened.
std::exception_ptr failure_of_input(const std::string& input, const std::optional<detail::FileState>& before,
                                    const std::function<void()>& step);

/// Calls `work`, and on rank 0 `deliver` now and then, even while an input takes long.
void telling_outcomes(Run& run, Log& log, const std::function<void()>& deliver,
                      const std::function<void()>& work);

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
/// `outcome` names the input and the outputs.
Outcome unpack_outcome(Outcome outcome, std::string_view bytes);

}  // namespace imgcache::jobs
