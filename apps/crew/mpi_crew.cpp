#include "crew/mpi_crew.hpp"

#include <fmt/core.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <imgcache/core/error.hpp>
#include <optional>
#include <thread>

#include "support/interrupt.hpp"

// MPI's default handler ends the job on any of its own errors, so no call's result is checked.

namespace imgcache::app {
namespace {

using namespace std::chrono_literals;

/// MPI counts in ints, so longer messages go in parts.
constexpr std::int64_t most_items = 1 << 26;

std::optional<int> running_rank;

/// MPI's own waiting would burn a core and be deaf to signals.
void wait_until(const std::function<bool()>& ready) {
  for (auto pause = 5us; !ready(); pause = std::min(pause + pause / 4, 1000us)) {
    throw_if_interrupted();
    std::this_thread::sleep_for(pause);
  }
}

void complete(MPI_Request& request) {
  wait_until([&] {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  });
}

void wait_for_all_ranks() {
  MPI_Request request{};
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  complete(request);
}

template <class Visit>
void for_each_part(std::int64_t items, Visit visit) {
  for (std::int64_t first = 0; first < items; first += most_items)
    visit(first, static_cast<int>(std::min(most_items, items - first)));
}

class MpiCrew final : public detail::Crew {
 public:
  MpiCrew(int rank, int size) : Crew(rank, size), machine_(rank) {
    MPI_Comm neighbours{};
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &neighbours);
    MPI_Bcast(&machine_, 1, MPI_INT, 0, neighbours);
    MPI_Comm_free(&neighbours);
  }

  int machine() const override { return machine_; }

  std::string place() const override {
    std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
    int length = 0;
    MPI_Get_processor_name(name.data(), &length);
    return fmt::format("rank {} on {}", member(), name.data());
  }

  /// The length goes first, and arrives only once the receiver is ready: the rest then cannot wait long.
  void send(int to, std::string message) override {
    length_ = std::ssize(message);
    MPI_Issend(&length_, 1, MPI_INT64_T, to, 0, MPI_COMM_WORLD, &request_);
    complete(request_);
    for_each_part(length_, [&](std::int64_t first, int count) {
      MPI_Send(message.data() + first, count, MPI_BYTE, to, 0, MPI_COMM_WORLD);
    });
  }

  std::string receive(int from) override {
    MPI_Irecv(&length_, 1, MPI_INT64_T, from, 0, MPI_COMM_WORLD, &request_);
    complete(request_);
    std::string message(length_, '\0');
    for_each_part(length_, [&](std::int64_t first, int count) {
      MPI_Recv(message.data() + first, count, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    });
    return message;
  }

  void sum(std::span<std::int64_t> values) override {
    wait_for_all_ranks();
    for_each_part(std::ssize(values), [&](std::int64_t first, int count) {
      MPI_Allreduce(MPI_IN_PLACE, values.data() + first, count, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    });
  }

 private:
  int machine_;  ///< its lowest rank
  // Not on the stack, which an interrupt may leave while MPI still holds them.
  std::int64_t length_ = 0;
  MPI_Request request_{};
};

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

void run_on_ranks(const std::function<void(detail::Crew&)>& work) {
  int threading = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threading);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  running_rank = rank;
  require_one_job(size);

  static MpiCrew crew(rank, size);
  work(crew);
  wait_for_all_ranks();  // a rank that is already in MPI_Finalize may hang when another fails
  running_rank.reset();
  MPI_Finalize();
}

std::string failed_rank() {
  if (running_rank.value_or(0) == 0) return {};
  std::this_thread::sleep_for(1s);
  return fmt::format("rank {}: ", *running_rank);
}

void end_other_ranks(int status) {
  if (running_rank) MPI_Abort(MPI_COMM_WORLD, status);
}

}  // namespace imgcache::app
