#pragma once

#include <imgcache/jobs/run.hpp>
#include <string>
#include <vector>

#include "io/open_stack.hpp"

namespace imgcache::jobs {

/// Throws UsageError.
void check_box_options(const BoxOptions& options);

/// A job's main input: its images or, with RunOptions::boxes, the boxes of its picks.
detail::OpenFile open_input(const std::vector<std::string>& paths, const RunOptions& options);

}  // namespace imgcache::jobs
