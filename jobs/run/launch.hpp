#pragma once

#include <functional>
#include <string>

#include "run/run.hpp"

namespace imgcache::jobs {

struct JobKind {
  std::string name;        ///< the subcommand's, which marks its outputs
  bool computes = false;   ///< on the device, so it fails where the GPU that it was given cannot be used
  bool shares = false;     ///< its work among devices and ranks
  bool imports = false;    ///< so what it wrote earlier may be the only copy of some images
  bool has_tasks = false;  ///< set by launch_on_files()
};

/// Throws UsageError. launch() calls it.
void check_run_options(const JobKind& kind, const RunOptions& options);

/// Runs `work` alone, on a thread for each of several devices, or as one rank of the options' communicator,
/// and then commits the outputs.
JobSummary launch(const JobKind& kind, const RunOptions& options, const std::function<void(Run&)>& work);

}  // namespace imgcache::jobs
