#pragma once

#include <chrono>
#include <imgcache/jobs/run.hpp>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

// Names come from files, so all of these show control characters as text.

namespace imgcache::app {

/// Writes results to standard output. Throws FileError if they do not arrive.
void print(const std::string& text);

/// These two write one line to standard error, from any thread.
void show_message(const JobMessage& message);
void tell_error(std::string_view cause);
/// Writes the last line of a process that ends at once, unless there was one. The parts must be printable.
/// A signal handler may call it.
void tell_last(std::initializer_list<std::string_view> parts);
/// From now on, information, notes and progress are not shown.
void silence_information();

/// Shows how far a job is: on one rewritten line of a terminal, or else on a new line now and then. At the
/// end it tells the count, the time and the rate.
class ProgressLine {
 public:
  ProgressLine();

  void show(const JobProgress& progress);

 private:
  bool terminal_;
  double next_seconds_;
  std::optional<std::chrono::steady_clock::time_point> start_;
};

}  // namespace imgcache::app
