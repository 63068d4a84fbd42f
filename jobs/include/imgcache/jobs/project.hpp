#pragma once

#include <imgcache/jobs/run.hpp>
#include <imgcache/processors/project.hpp>

// <imgcache/jobs/run.hpp> says what run() throws.

namespace imgcache {

/// `imgcache project`.
struct ProjectJob {};
JobSummary run(const ProjectJob& job, const RunOptions& options = {});

}  // namespace imgcache
