#pragma once

#include <imgcache/jobs/run.hpp>
#include <imgcache/processors/map_search.hpp>

// <imgcache/jobs/run.hpp> says what run() throws.

namespace imgcache {

/// `imgcache match`.
struct MatchJob {};
JobSummary run(const MatchJob& job, const RunOptions& options = {});

}  // namespace imgcache
