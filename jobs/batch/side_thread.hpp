#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <imgcache/core/interruption.hpp>
#include <imgcache/jobs/run.hpp>
#include <mutex>
#include <thread>

namespace imgcache::jobs {

/// Does work in order. Its end cancels the work in hand, and drops the rest.
class SideThread {
 public:
  template <class Work>
  auto start(Work work) {
    std::packaged_task<std::invoke_result_t<Work>()> task(std::move(work));
    auto result = task.get_future();
    const std::lock_guard lock(mutex_);
    waiting_.emplace_back(std::move(task));
    changed_.notify_one();
    return result;
  }

 private:
  void serve(const std::stop_token& stop) {
    const Interruption interruption([&] {
      if (stop.stop_requested()) throw Cancelled();
    });
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return !waiting_.empty(); }) && !stop.stop_requested()) {
      std::packaged_task<void()> task = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      std::exchange(task, {})();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::packaged_task<void()>> waiting_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

/// Waits for a result, unless this thread's Interruption ends that.
template <class Result>
Result wait_for(std::future<Result> result) {
  while (result.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) Interruption::check();
  return result.get();
}

}  // namespace imgcache::jobs
