// MPI's default handler ends the job on any of its own errors, so no call's result is checked.

#include <fmt/core.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <imgcache/core/interruption.hpp>
#include <imgcache/jobs/mpi.hpp>
#include <memory>
#include <thread>

namespace imgcache {
namespace {

using namespace std::chrono_literals;

/// MPI counts in ints, so longer messages go in parts.
template <class Visit>
void for_each_part(std::int64_t items, Visit visit) {
  constexpr std::int64_t most_items = 1 << 26;
  for (std::int64_t first = 0; first < items; first += most_items)
    visit(first, static_cast<int>(std::min(most_items, items - first)));
}

class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator(int own_rank, int count) : Communicator(own_rank, count), machine_(own_rank) {
    MPI_Comm_dup(MPI_COMM_WORLD, &world_);
    MPI_Comm neighbours{};
    MPI_Comm_split_type(world_, MPI_COMM_TYPE_SHARED, own_rank, MPI_INFO_NULL, &neighbours);
    MPI_Bcast(&machine_, 1, MPI_INT, 0, neighbours);
    MPI_Comm_free(&neighbours);
  }

  ~MpiCommunicator() override {
    if (request_ == MPI_REQUEST_NULL) {
      MPI_Comm_free(&world_);
    } else {
      static_cast<void>(length_.release());  // an interrupted wait has left it with MPI
    }
  }

  int machine() const override { return machine_; }

  std::string location() const override {
    std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
    int length = 0;
    MPI_Get_processor_name(name.data(), &length);
    return fmt::format("rank {} on {}", rank(), name.data());
  }

  /// The length goes first, and arrives only once the receiver is ready: the rest then cannot wait long.
  void send(int to, std::string message) override {
    *length_ = std::ssize(message);
    MPI_Issend(length_.get(), 1, MPI_INT64_T, to, 0, world_, &request_);
    complete_request();
    for_each_part(*length_, [&](std::int64_t first, int count) {
      MPI_Send(message.data() + first, count, MPI_BYTE, to, 0, world_);
    });
  }

  std::string receive(int from) override {
    MPI_Irecv(length_.get(), 1, MPI_INT64_T, from, 0, world_, &request_);
    complete_request();
    std::string message(*length_, '\0');
    for_each_part(*length_, [&](std::int64_t first, int count) {
      MPI_Recv(message.data() + first, count, MPI_BYTE, from, 0, world_, MPI_STATUS_IGNORE);
    });
    return message;
  }

  void sum(std::span<std::int64_t> values) override {
    MPI_Ibarrier(world_, &request_);
    complete_request();
    for_each_part(std::ssize(values), [&](std::int64_t first, int count) {
      MPI_Allreduce(MPI_IN_PLACE, values.data() + first, count, MPI_INT64_T, MPI_SUM, world_);
    });
  }

 private:
  /// MPI's own waiting would burn a core, and could not be interrupted.
  void complete_request() {
    for (auto pause = 5us;; pause = std::min(pause + pause / 4, 1000us)) {
      int done = 0;
      MPI_Test(&request_, &done, MPI_STATUS_IGNORE);
      if (done != 0) return;
      Interruption::check();
      std::this_thread::sleep_for(pause);
    }
  }

  MPI_Comm world_{};
  int machine_;  ///< its lowest rank
  std::unique_ptr<std::int64_t> length_ = std::make_unique<std::int64_t>();
  MPI_Request request_ = MPI_REQUEST_NULL;
};

}  // namespace

std::unique_ptr<Communicator> make_mpi_communicator() {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return std::make_unique<MpiCommunicator>(rank, size);
}

}  // namespace imgcache
