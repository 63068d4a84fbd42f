#include "core/workers.hpp"

#include <algorithm>
#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <imgcache/core/bytes.hpp>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "core/forks.hpp"
#include "core/host_limits.hpp"

namespace imgcache::detail {
namespace {

/// Loops come in quick runs, and waking a thread costs as much as a short one takes. So threads wait awake
/// for a moment before they sleep.
template <class Condition>
void wait_briefly_for(Condition condition) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(400);
  while (!condition() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

thread_local Workers* current_pool = nullptr;

class WithinPool {
 public:
  explicit WithinPool(Workers* pool) : outer_(std::exchange(current_pool, pool)) {}
  WithinPool(const WithinPool&) = delete;
  WithinPool& operator=(const WithinPool&) = delete;
  ~WithinPool() { current_pool = outer_; }

 private:
  Workers* outer_;
};

/// One parallel_for. The caller works too, so it ends even if the pool is busy; a late helper finds no part.
class Loop {
 public:
  Loop(std::int64_t count, std::int64_t parts, const Workers::Body& body)
      : count_(count), parts_(parts), body_(body) {}

  bool has_parts() const { return next_ < parts_; }

  void work() {
    for (std::int64_t part = next_++; part < parts_; part = next_++) {
      std::exception_ptr failure;
      try {
        body_(start(part), start(part + 1));
      } catch (...) {
        failure = std::current_exception();
      }
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_.swap(failure);
      if (++finished_ == parts_) all_finished_.notify_one();
    }
  }

  void finish() {
    wait_briefly_for([&] { return finished_ == parts_; });
    std::unique_lock lock(mutex_);
    all_finished_.wait(lock, [&] { return finished_ == parts_; });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  std::int64_t start(std::int64_t part) const {
    return count_ / parts_ * part + std::min(part, count_ % parts_);
  }

  std::int64_t count_;
  std::int64_t parts_;
  const Workers::Body& body_;
  std::atomic<std::int64_t> next_ = 0;
  std::mutex mutex_;
  std::condition_variable all_finished_;
  std::atomic<std::int64_t> finished_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

struct Workers::Pool {
  ~Pool() { tasks.stop(); }

  /// As many as the limits of the process allow. Each maps a stack, and an arena of malloc's.
  void start(Workers* owner, std::int64_t count) {
    if (const auto room = address_space_left()) count = std::min(count, *room / 512_MiB);
    try {
      while (std::ssize(threads) < count)
        threads.emplace_back([this, owner] {
          current_pool = owner;
          tasks.run();
        });
    } catch (const std::system_error&) {
      return;  // the callers do the rest
    }
  }

  /// Hands a loop to the threads that are awake, and wakes more until it has `helpers`.
  void offer(const std::shared_ptr<Loop>& loop, std::int64_t helpers) {
    {
      const std::lock_guard lock(mutex);
      latest = loop;
      ++offers;
      helpers -= std::exchange(awake, 0);
    }
    for (; helpers > 0; --helpers) boost::asio::post(tasks, [this, loop] { help(loop); });
  }

  void help(std::shared_ptr<Loop> loop) {
    while (true) {
      loop->work();
      std::unique_lock lock(mutex);
      if (!latest->has_parts()) {
        const std::uint64_t seen = offers;
        ++awake;
        lock.unlock();
        wait_briefly_for([&] { return offers != seen; });
        lock.lock();
        if (offers == seen) {
          --awake;
          return;
        }
      }
      loop = latest;
    }
  }

  std::mutex mutex;
  std::shared_ptr<Loop> latest;
  std::atomic<std::uint64_t> offers = 0;
  int awake = 0;  ///< threads that wait for the next offer
  std::once_flag started;
  OwningProcess process;
  boost::asio::io_context tasks;
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> awaits_tasks{tasks.get_executor()};
  std::vector<std::jthread> threads;  // last, so that they end first
};

Workers::Workers(int threads)
    : threads_(threads > 0 ? threads : usable_cores()), pool_(std::make_unique<Pool>()) {}

Workers::~Workers() = default;

void Workers::parallel_for(std::int64_t count, std::int64_t grain, const Body& body) {
  constexpr std::int64_t parts_per_thread = 4;  // evens out threads that start late
  std::int64_t parts = std::min(count / std::max<std::int64_t>(grain, 1), threads_ * parts_per_thread);
  if (parts > threads_ && parts < count) parts -= parts % threads_;
  const WithinPool within(this);
  if (threads_ == 1 || parts <= 1 || pool_->process.inherited()) {
    if (count > 0) body(0, count);
    return;
  }
  std::call_once(pool_->started, [&] { pool_->start(this, threads_ - 1); });
  const auto loop = std::make_shared<Loop>(count, parts, body);
  pool_->offer(loop, std::min<std::int64_t>(std::ssize(pool_->threads), parts - 1));
  loop->work();
  loop->finish();
}

void Workers::share(std::int64_t count, std::int64_t grain, const Body& body) {
  current_pool != nullptr ? current_pool->parallel_for(count, grain, body) : body(0, count);
}

void Workers::copy(void* to, const void* from, std::int64_t bytes) {
  parallel_for(bytes, 512_KiB, [&](std::int64_t begin, std::int64_t end) {
    std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin, end - begin);
  });
}

}  // namespace imgcache::detail
