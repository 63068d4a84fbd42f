#pragma once

#include <string>
#include <vector>

#include "support/flags.hpp"

namespace imgcache::app {

struct SubcommandFlags {
  std::string name;
  std::vector<Flag> flags;
};

/// A script that makes bash complete subcommands, flags and their choices, and otherwise file names.
std::string bash_completion(const std::vector<SubcommandFlags>& subcommands);

}  // namespace imgcache::app
