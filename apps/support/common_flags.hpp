#pragma once

#include <imgcache/jobs/run.hpp>
#include <vector>

#include "support/command_line.hpp"

// The groups of flags that several subcommands take. The help shows only those that have an effect.

namespace imgcache::app {

struct CommonOptions {
  RunOptions run;
  bool mpi = false;
  bool quiet = false;
  bool json = false;
};

/// How images are read and written.
std::vector<Flag> file_flags(RunOptions& options, const Traits& traits);
/// How a table of picks becomes a stack. The short names are left to a command that has its own use for them.
std::vector<Flag> box_flags(BoxOptions& options, const Command& command);
std::vector<Flag> resource_flags(CommonOptions& options, const Traits& traits);
std::vector<Flag> common_flags(CommonOptions& options, const Traits& traits);

}  // namespace imgcache::app
