#pragma once

#include <functional>
#include <string>

#include "core/crew.hpp"

namespace imgcache::app {

/// Starts MPI, runs `work` as this process's rank, and ends MPI. After a failure MPI stays open, for
/// end_other_ranks(). Throws UsageError if this build has no MPI.
void run_on_ranks(const std::function<void(detail::Crew&)>& work);

/// Of a job that has failed on this rank: "rank 2: " before its message, or nothing on the leader and without
/// MPI. All ranks often fail alike, so the others first give the leader time to end the job with one message.
std::string failed_rank();

/// Ends every rank of a failed job, this one too. Does nothing without MPI.
void end_other_ranks(int status);

}  // namespace imgcache::app
