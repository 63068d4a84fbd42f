#pragma once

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
  Settings settings;  ///< those that shape the result
};

std::vector<Flag> common_flags(CommonOptions& options, const Traits& traits);

}  // namespace imgcache::app
