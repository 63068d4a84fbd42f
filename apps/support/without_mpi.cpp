#include <imgcache/jobs/run.hpp>

#include "support/mpi_ranks.hpp"

namespace imgcache::app {

void run_on_ranks(const std::function<void(Communicator&)>& /*work*/) {
  throw UsageError(
      "--mpi: this imgcache was built without MPI; install Open MPI's headers and build it again");
}

std::string failed_rank() { return {}; }

void end_other_ranks(int /*status*/) {}

}  // namespace imgcache::app
