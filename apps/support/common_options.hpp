#pragma once

#include <chrono>
#include <imgcache/cache/cache.hpp>
#include <imgcache/io/file_info.hpp>
#include <string>
#include <vector>

#include "support/command_line.hpp"

namespace imgcache::app {

/// What the flags that several subcommands have in common say.
struct CommonOptions {
  Range images;
  OpenOptions open;
  WriteOptions write;
  CacheOptions cache;  ///< without a device or a policy, which each member of a crew has of its own
  std::string device = "auto";
  std::string policy;
  std::string stats;
  bool mpi = false;
  bool resume = false;
  bool quiet = false;
  Settings settings;                   ///< those that shape the result
  std::vector<std::string> arguments;  ///< all that follows the program's name
  std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
};

/// Every subcommand takes these two groups, but its help shows only what has an effect on it.
std::vector<Flag> resource_flags(CommonOptions& options, const Traits& traits);
std::vector<Flag> common_flags(CommonOptions& options, const Traits& traits);

}  // namespace imgcache::app
