#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/flags.hpp"

namespace imgcache::app {

/// What a subcommand does, which decides the groups of common flags that it takes.
struct Traits {
  bool reads = false;     ///< images
  bool writes = false;    ///< images
  bool computes = false;  ///< on the device
  bool shares = false;    ///< its work among devices and ranks
  bool resumes = false;
  bool takes_each = reads;
  bool keeps_type = false;   ///< of its input, by default
  bool takes_picks = false;  ///< in place of a stack, with --box
};

using Action = std::function<void(const RunOptions&)>;

struct Command {
  std::string name;
  std::string summary;
  std::string example;  ///< what follows "imgcache NAME"

  std::vector<Flag> flags{};  ///< besides the common ones; `action` owns what they write to
  Action action{};
  Traits traits{};
  std::vector<std::string> unlisted{};  ///< common flags that are of no use here, and so not in the help
};

/// Runs the command that the arguments name, or prints the help or the version. Throws UsageError.
void run_command_line(int argc, const char* const* argv, const std::vector<Command>& commands);

}  // namespace imgcache::app
