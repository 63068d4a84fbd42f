#include "ranks/threads.hpp"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <imgcache/core/interruption.hpp>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace imgcache::jobs {
namespace {

class OtherRankFailed : public std::exception {};

struct MessageQueues {
  void fail(const std::exception_ptr& cause) {
    const std::lock_guard lock(mutex);
    if (!failed.exchange(true)) failure = cause;
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::pair<int, int>, std::deque<std::string>> queues;  ///< by sender and receiver
  std::atomic<bool> failed = false;
  std::exception_ptr failure;  ///< the first
};

class ThreadCommunicator final : public Communicator {
 public:
  ThreadCommunicator(int own_rank, int count, MessageQueues& shared)
      : Communicator(own_rank, count), shared_(shared) {}

  void check() const override {
    if (shared_.failed) throw OtherRankFailed();
  }

  void send(int to, std::string message) override {
    constexpr std::size_t most_waiting = 2;  // bounds the memory of a rank that runs ahead
    std::unique_lock lock(shared_.mutex);
    auto& queue = shared_.queues[{rank(), to}];
    wait(lock, [&] { return queue.size() < most_waiting; });
    queue.push_back(std::move(message));
    shared_.changed.notify_all();
  }

  std::string receive(int from) override {
    std::unique_lock lock(shared_.mutex);
    auto& queue = shared_.queues[{from, rank()}];
    wait(lock, [&] { return !queue.empty(); });
    std::string message = std::move(queue.front());
    queue.pop_front();
    shared_.changed.notify_all();
    return message;
  }

 private:
  void wait(std::unique_lock<std::mutex>& lock, const std::function<bool()>& ready) {
    constexpr std::chrono::milliseconds check_interval(50);
    while (!shared_.changed.wait_for(lock, check_interval, [&] { return shared_.failed || ready(); })) {
      lock.unlock();
      Interruption::check();
      lock.lock();
    }
    check();
  }

  MessageQueues& shared_;
};

}  // namespace

void run_on_threads(int size, const std::function<void(Communicator&)>& work) {
  MessageQueues shared;
  const auto run_rank = [&](int rank) {
    try {
      ThreadCommunicator ranks(rank, size, shared);
      work(ranks);
    } catch (...) {
      shared.fail(std::current_exception());
    }
  };
  {
    std::vector<std::jthread> others;
    try {
      for (int rank = 1; rank < size; ++rank) others.emplace_back(run_rank, rank);
      run_rank(0);
    } catch (...) {
      shared.fail(std::current_exception());
    }
  }
  if (shared.failure) std::rethrow_exception(shared.failure);
}

}  // namespace imgcache::jobs
