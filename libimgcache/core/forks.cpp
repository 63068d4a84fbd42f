#include "core/forks.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <atomic>
#include <imgcache/core/error.hpp>

namespace imgcache::detail {

struct ForkHandlers {
  static inline std::atomic<int> generation = 0;
  static inline std::atomic<ProcessMutex*> latest = nullptr;
  static inline thread_local ProcessMutex* first_held = nullptr;

  static void install() {
    [[maybe_unused]] static const int once = pthread_atfork(lock_all, unlock_all, start_child);
  }

  static void unlock(ProcessMutex* first, const ProcessMutex* end) {
    for (; first != end; first = first->next_) first->unlock();
  }

  /// Waits for one while it holds no other, so the order in which threads nest them does not matter.
  static void lock_all() {
    for (ProcessMutex* awaited = nullptr;;) {
      std::unique_lock<ProcessMutex> turn;
      if (awaited != nullptr) turn = std::unique_lock(*awaited);
      awaited = first_held = latest;
      while (awaited != nullptr && awaited->mutex_.try_lock()) awaited = awaited->next_;
      if (awaited == nullptr) return;
      unlock(first_held, awaited);
    }
  }

  static void unlock_all() { unlock(first_held, nullptr); }

  /// The child's thread has another number than the owner, so it cannot unlock them.
  static void start_child() {
    ++generation;
    for (ProcessMutex* each = latest; each != nullptr; each = each->next_) std::construct_at(&each->mutex_);
  }
};

OwningProcess::OwningProcess() : generation_(ForkHandlers::generation) { ForkHandlers::install(); }

bool OwningProcess::inherited() const { return generation_ != ForkHandlers::generation; }

void OwningProcess::require_own(const char* what) const {
  if (!inherited()) return;
  throw Error(fmt::format("a forked process cannot use {} of its parent; it must make its own", what));
}

ProcessMutex::ProcessMutex() : next_(ForkHandlers::latest) {
  ForkHandlers::install();
  while (!ForkHandlers::latest.compare_exchange_weak(next_, this)) continue;
}

}  // namespace imgcache::detail
