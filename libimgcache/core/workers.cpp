#include "core/workers.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <condition_variable>
#include <cstring>
#include <imgcache/core/bytes.hpp>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

namespace imgcache::detail {
namespace {

int usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

/// One parallel_for. The caller works too, so it ends even if the pool is busy; a late helper finds no part.
class Loop {
 public:
  Loop(std::int64_t count, std::int64_t parts, const Workers::Body& body)
      : count_(count), parts_(parts), body_(body) {}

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
  std::int64_t finished_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

struct Workers::Pool {
  std::once_flag started;
  std::optional<boost::asio::thread_pool> threads;
};

Workers::Workers(int threads)
    : threads_(threads > 0 ? threads : usable_cores()), pool_(std::make_unique<Pool>()) {}

Workers::~Workers() = default;

void Workers::parallel_for(std::int64_t count, std::int64_t grain, const Body& body) {
  constexpr std::int64_t parts_per_thread = 4;  // evens out threads that start late
  const std::int64_t parts = std::min(count / std::max<std::int64_t>(grain, 1), threads_ * parts_per_thread);
  if (threads_ == 1 || parts <= 1) {
    if (count > 0) body(0, count);
    return;
  }
  std::call_once(pool_->started, [&] { pool_->threads.emplace(threads_ - 1); });
  const auto loop = std::make_shared<Loop>(count, parts, body);
  for (std::int64_t helper = 1; helper < std::min<std::int64_t>(threads_, parts); ++helper) {
    boost::asio::post(*pool_->threads, [loop] { loop->work(); });
  }
  loop->work();
  loop->finish();
}

void Workers::copy(void* to, const void* from, std::int64_t bytes) {
  parallel_for(bytes, 512_KiB, [&](std::int64_t begin, std::int64_t end) {
    std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin, end - begin);
  });
}

std::int64_t host_memory_bytes() { return std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

}  // namespace imgcache::detail
