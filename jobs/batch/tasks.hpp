#pragma once

#include "batch/file_job.hpp"

namespace imgcache::jobs {

/// The job for one input, or without RunOptions::each for all of them.
struct Task {
  Task(const FileJob& job, JobNames own);

  /// Of the outputs that are asked for.
  std::vector<std::string> named_outputs() const;
  /// With a command that does this task alone, whatever started it.
  detail::Provenance provenance(const std::string& name, const FileJob& job) const;

  JobNames names;
  std::exception_ptr unreadable;  ///< why its file could not be looked into for the pattern
  // These are real paths.
  std::string input_file;                  ///< that of the first
  std::vector<std::string> dataset_files;  ///< for each output that is a plain HDF5 dataset
  std::vector<std::string> plain_outputs;  ///< all the others, but for checkpoints
};

/// The one task of a job without RunOptions::each.
Task plan_whole(const JobKind& kind, const RunOptions& options, const FileJob& job);

/// With the templates filled in.
Task task_for(const FileJob& job, const std::string& input);
/// A task for each match. Throws UsageError if two would share an output, and FileError if an output is an
/// input.
std::vector<Task> plan_each(const JobKind& kind, const RunOptions& options, const FileJob& job);

/// Throws FileError if one of the tasks of these numbers would replace a file that any input is read from,
/// such as a stack that a list names.
void refuse_to_replace_linked(std::span<const Task> tasks, std::span<const std::size_t> wanted,
                              const OpenOptions& options);

}  // namespace imgcache::jobs
