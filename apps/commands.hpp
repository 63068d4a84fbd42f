#pragma once

#include <imgcache/jobs.hpp>
#include <memory>

#include "support/command_line.hpp"

// A subcommand is a function that ties flags to the fields of a job. main.cpp lists them.

namespace imgcache::app {

/// The action of a subcommand that only runs its job.
template <class Job>
Action running(std::shared_ptr<Job> job) {
  return [job = std::move(job)](const RunOptions& options) { run(*job, options); };
}

Command info_command();
Command show_command();
Command convert_command();
Command process_command();
Command ccf_command();
Command ccfx_command();
Command footprint_command();
Command motion_command();
Command ctf_command();
Command match_command();
Command extract_command();
Command project_command();
Command align_command();
Command classify_command();
Command transform_command();
Command register_command();
Command select_command();
Command simulate_command();
Command devices_command();
Command bench_command();

}  // namespace imgcache::app
