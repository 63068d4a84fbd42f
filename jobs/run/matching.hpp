#pragma once

#include <string>
#include <vector>

#include "run/run.hpp"

namespace imgcache::jobs {

/// The names, with each pattern's matches in its place, but for what the same subcommand left under the names
/// of this job's `outputs`. All ranks get the same. A pattern without a match is a FileError.
std::vector<std::string> match_inputs(Run& run, const std::vector<std::string>& names,
                                      std::vector<std::string> outputs = {});

}  // namespace imgcache::jobs
