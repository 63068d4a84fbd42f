#pragma once

#include "batch/file_job.hpp"

namespace imgcache::jobs {

/// launch_on_files() with RunOptions::each.
JobSummary launch_each(const JobKind& kind, const RunOptions& options, const FileJob& job,
                       Communicator& ranks);

}  // namespace imgcache::jobs
