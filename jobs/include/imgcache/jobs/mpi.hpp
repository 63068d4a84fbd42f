#pragma once

#include <imgcache/core/communicator.hpp>
#include <memory>

// The target imgcache::mpi, which is built where MPI is found.

namespace imgcache {

/// The ranks of MPI_COMM_WORLD, for RunOptions::communicator. All call this after MPI_Init_thread(), with
/// MPI_THREAD_FUNNELED or more, and destroy the result before MPI_Finalize(). Its messages do not mix with
/// the program's own. After a job has thrown on one rank the others wait for ever, so call MPI_Abort().
std::unique_ptr<Communicator> make_mpi_communicator();

}  // namespace imgcache
