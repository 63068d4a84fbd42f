#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace imgcache {

/// One rank's link to the threads or processes that share a job, each with a device of its own. Rank 0 writes
/// the outputs. <imgcache/jobs/mpi.hpp> has MPI's; for another transport, implement send() and receive().
/// Only the rank's own thread calls it, and what it throws ends the job.
class Communicator {
 public:
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }

  /// Messages between two ranks keep their order. Either call may wait for the other rank.
  virtual void send(int to, std::string message) = 0;
  virtual std::string receive(int from) = 0;
  /// All ranks call it, and each gets the sums of their values. The default uses send() and receive().
  virtual void sum(std::span<std::int64_t> values);

  /// The same number for the ranks on one machine, which share its memory and cores.
  virtual int machine() const { return 0; }
  /// For messages, such as "rank 2 on node7". Empty for a thread.
  virtual std::string location() const { return {}; }
  /// Throws if the job cannot go on because another rank has failed.
  virtual void check() const {}

 protected:
  Communicator(int rank, int size) : rank_(rank), size_(size) {}

 private:
  int rank_;
  int size_;
};

}  // namespace imgcache
