#include <fmt/core.h>
#include <mpi.h>

#include <chrono>
#include <cstdlib>
#include <imgcache/core/error.hpp>
#include <imgcache/jobs/mpi.hpp>
#include <thread>

#include "support/mpi_ranks.hpp"

namespace imgcache::app {
namespace {

Communicator* running_ranks = nullptr;  // not destroyed after a failure, which ends in MPI_Abort

/// Launched in a way that this MPI does not know, each task would be rank 0 of 1 and do the whole job.
void require_one_job(int size) {
  for (const char* name : {"PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const char* tasks = std::getenv(name);
    if (size > 1 || tasks == nullptr || std::strtol(tasks, nullptr, 10) <= 1) continue;
    throw Error(
        fmt::format("--mpi: {} tasks were started, but MPI sees only this one; use 'srun --mpi=pmix', "
                    "or the mpirun of the MPI that imgcache was built with",
                    tasks));
  }
}

}  // namespace

void run_on_ranks(const std::function<void(Communicator&)>& work) {
  int threading = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threading);
  running_ranks = make_mpi_communicator().release();
  require_one_job(running_ranks->size());
  work(*running_ranks);
  running_ranks->sum(
      {});  // waits for all: a rank that is already in MPI_Finalize may hang when another fails
  delete running_ranks;
  running_ranks = nullptr;
  MPI_Finalize();
}

std::string failed_rank() {
  if (running_ranks == nullptr || running_ranks->rank() == 0) return {};
  std::this_thread::sleep_for(std::chrono::seconds(1));
  return fmt::format("rank {}: ", running_ranks->rank());
}

void end_other_ranks(int status) {
  if (running_ranks != nullptr) MPI_Abort(MPI_COMM_WORLD, status);
}

}  // namespace imgcache::app
