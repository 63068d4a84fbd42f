#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "run/launch.hpp"
#include "run/settings.hpp"

// Jobs that read a stack of images, and so take patterns, RunOptions::each and RunOptions::update.

namespace imgcache::jobs {

/// A job's names of files. An output that is not asked for is empty.
struct JobNames {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs{};
  std::string table{};  ///< an input that is no images, such as poses
};

struct FileJob {
  JobNames names;
  std::vector<std::string> output_flags{};
  std::string references{};  ///< empty if it has none
  Settings settings{};
  std::function<void(const JobNames&, Run&)> work{};
  /// The files that it writes beside or within these outputs.
  std::function<std::vector<std::string>(const JobNames&)> other_outputs{};
};

JobSummary launch_on_files(JobKind kind, const RunOptions& options, FileJob job);

/// What a job's fields are.
template <class Job>
struct FileFields {
  std::vector<std::string> Job::*inputs;
  std::vector<std::pair<const char*, std::string Job::*>> outputs;  ///< with their flags
  std::string references{};
  std::string Job::*table = nullptr;
  Settings settings{};
  std::vector<std::string> (*other_outputs)(const Job&) = nullptr;
};

template <class Job>
JobSummary launch_on_files(const JobKind& kind, const RunOptions& options, Job job,
                           void (*work)(const Job&, Run&), const FileFields<Job>& fields) {
  const auto renamed = [&](const JobNames& names) {
    Job own = job;
    own.*fields.inputs = names.inputs;
    if (fields.table != nullptr) own.*fields.table = names.table;
    for (std::size_t i = 0; i < fields.outputs.size(); ++i) own.*fields.outputs[i].second = names.outputs[i];
    return own;
  };
  FileJob files{{std::exchange(job.*fields.inputs, {})}, {}, fields.references, fields.settings};
  if (fields.table != nullptr) files.names.table = job.*fields.table;
  for (const auto& [flag, output] : fields.outputs) {
    files.output_flags.emplace_back(flag);
    files.names.outputs.push_back(job.*output);
  }
  files.work = [&](const JobNames& names, Run& run) { work(renamed(names), run); };
  if (fields.other_outputs != nullptr)
    files.other_outputs = [&](const JobNames& names) { return fields.other_outputs(renamed(names)); };
  return launch_on_files(kind, options, std::move(files));
}

}  // namespace imgcache::jobs
