#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace imgcache::detail {

/// A pool of CPU threads, started on first use. Safe to use from many threads at once.
class Workers {
 public:
  using Body = std::function<void(std::int64_t begin, std::int64_t end)>;

  /// `threads` counts the caller. 0: one for each core that the process may use.
  explicit Workers(int threads);
  ~Workers();

  int threads() const { return threads_; }

  /// Covers [0, count) with ranges of at least `grain`, and rethrows the first failure when all have ended.
  void parallel_for(std::int64_t count, std::int64_t grain, const Body& body);

  /// parallel_for() on the pool whose loop this thread is working in, or else on this thread alone. It lets a
  /// reader share one large image among the threads that have nothing to do.
  static void share(std::int64_t count, std::int64_t grain, const Body& body);

  /// memcpy at the speed of several cores.
  void copy(void* to, const void* from, std::int64_t bytes);

 private:
  struct Pool;
  int threads_;
  std::unique_ptr<Pool> pool_;
};

}  // namespace imgcache::detail
