#pragma once

#include <imgcache/jobs/run.hpp>
#include <imgcache/processors/extract.hpp>

// <imgcache/jobs/run.hpp> says what run() throws.

namespace imgcache {

/// `imgcache extract`.
struct ExtractJob {};
JobSummary run(const ExtractJob& job, const RunOptions& options = {});

}  // namespace imgcache
