#pragma once

#include <algorithm>
#include <chrono>
#include <imgcache/jobs/run.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace imgcache::jobs {

/// Shares one thread's time among the phases that it goes through, each any number of times.
class Timeline {
 public:
  using Clock = std::chrono::steady_clock;
  using Phase = JobSummary::Phase;

  /// The phases' names are literals.
  Timeline(Clock::time_point start, std::string_view first) : since_(start), current_(first) {}

  void enter(std::string_view name) {
    auto left = std::ranges::find(phases_, current_, &Phase::name);
    if (left == phases_.end()) left = phases_.insert(left, {std::string(current_)});
    const Clock::time_point before = std::exchange(since_, Clock::now());
    left->seconds += std::chrono::duration<double>(since_ - before).count();
    current_ = name;
  }

  /// Up to now, in the order in which they began.
  const std::vector<Phase>& phases() {
    enter(current_);
    return phases_;
  }

 private:
  Clock::time_point since_;
  std::string_view current_;
  std::vector<Phase> phases_;
};

}  // namespace imgcache::jobs
