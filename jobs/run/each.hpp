#pragma once

#include <functional>
#include <string>
#include <vector>

#include "run/launch.hpp"

// Jobs that read a stack of images, and so take patterns and RunOptions::each.

namespace imgcache::jobs {

/// A job's names of files. An output that is not asked for is empty.
struct JobNames {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

struct FileJob {
  JobNames names;
  std::function<void(const JobNames&, Run&)> work;
  /// The files that it writes beside or within these outputs.
  std::function<std::vector<std::string>(const JobNames&)> other_outputs;
};

JobSummary launch_on_files(const JobKind& kind, const RunOptions& options, const FileJob& job);

/// Which of a job's fields name its files.
template <class Job>
struct FileFields {
  std::vector<std::string> Job::*inputs;
  std::vector<std::string Job::*> outputs;
  std::vector<std::string> (*other_outputs)(const Job&) = nullptr;
};

template <class Job>
JobSummary launch_on_files(const JobKind& kind, const RunOptions& options, const Job& job,
                           void (*work)(const Job&, Run&), const FileFields<Job>& fields) {
  const auto renamed = [&](const JobNames& names) {
    Job own = job;
    own.*fields.inputs = names.inputs;
    for (std::size_t i = 0; i < fields.outputs.size(); ++i) own.*fields.outputs[i] = names.outputs[i];
    return own;
  };
  const auto other_outputs = [&](const JobNames& names) {
    return fields.other_outputs != nullptr ? fields.other_outputs(renamed(names))
                                           : std::vector<std::string>();
  };
  JobNames given{job.*fields.inputs};
  for (const auto output : fields.outputs) given.outputs.push_back(job.*output);
  return launch_on_files(
      kind, options,
      {given, [&](const JobNames& names, Run& run) { work(renamed(names), run); }, other_outputs});
}

}  // namespace imgcache::jobs
