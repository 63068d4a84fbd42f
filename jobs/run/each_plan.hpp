#pragma once

#include "run/each.hpp"

namespace imgcache::jobs {

/// The job for one input.
struct Task {
  JobNames names;
  std::string stats;
};

/// A task for each match, with its templates filled in. Throws UsageError if two would share an output, and
/// FileError if an output is an input.
std::vector<Task> plan_each(const FileJob& job, const std::string& stats, const std::string& producer);

}  // namespace imgcache::jobs
