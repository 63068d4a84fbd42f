#pragma once

#include <functional>
#include <imgcache/core/communicator.hpp>
#include <string>

namespace imgcache::app {

/// Starts MPI, runs `work` as this process's rank, and ends MPI. After a failure MPI stays open, for
/// end_other_ranks(). Throws UsageError if this build has no MPI.
void run_on_ranks(const std::function<void(Communicator&)>& work);

/// Of a job that has failed on this rank: "rank 2: " before its message, or nothing on rank 0 and without
/// MPI. All ranks often fail alike, so the others first give rank 0 time to end the job with one message.
std::string failed_rank();

/// Ends every rank of a failed job, this one too. Does nothing without MPI.
void end_other_ranks(int status);

}  // namespace imgcache::app
