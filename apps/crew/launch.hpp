#pragma once

#include "support/command_line.hpp"
#include "support/run.hpp"

namespace imgcache::app {

/// Runs a subcommand alone, on a thread for each of several devices, or as a rank of an MPI job.
void launch(const Command& command, const CommonOptions& options);

}  // namespace imgcache::app
