// OpenBLAS maps a large buffer for each of its own threads as it is loaded, and one for each caller. Where a
// limit on memory forbids that, it tries for ever. So it is loaded late, and asks for nothing that cannot be
// had.

#include "common/blas.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <imgcache/core/bytes.hpp>
#include <limits>
#include <optional>
#include <vector>

#include "common/late_library.hpp"
#include "core/forks.hpp"
#include "core/host_limits.hpp"

namespace imgcache::detail {
namespace {

constexpr std::int64_t blas_code_bytes = 64_MiB;
constexpr std::int64_t blas_buffer_bytes = 136_MiB;  // with a margin

/// OpenBLAS starts a thread for each other core that the loading thread may use.
class OnOneCore {
 public:
  OnOneCore() : known_(sched_getaffinity(0, sizeof former_, &former_) == 0) {
    cpu_set_t one{};
    CPU_SET(std::max(sched_getcpu(), 0), &one);
    if (known_) sched_setaffinity(0, sizeof one, &one);
  }
  OnOneCore(const OnOneCore&) = delete;
  OnOneCore& operator=(const OnOneCore&) = delete;
  ~OnOneCore() {
    if (known_) sched_setaffinity(0, sizeof former_, &former_);
  }

 private:
  cpu_set_t former_{};
  bool known_;
};

LateLibrary load_blas() {
  require_address_space(blas_code_bytes, "loading the BLAS");
  std::optional<OnOneCore> without_threads;
  if (address_space_left() || !threads_are_available()) without_threads.emplace();
  return LateLibrary(IMGCACHE_BLAS_FILE, IMGCACHE_BLAS_FOLDER, "the CPU needs the BLAS");
}

struct Blas {
  LateLibrary library = load_blas();
  IMGCACHE_LATE_FUNCTION(cblas_sgemm);
  // Null with a BLAS other than OpenBLAS.
  int (*get_parallel)() = library.find<int()>("openblas_get_parallel");
  int (*get_threads)() = library.find<int()>("openblas_get_num_threads");
  void (*set_threads)(int) = library.find<void(int)>("openblas_set_num_threads");
  void* (*take_buffer)(int) = library.find<void*(int)>("blas_memory_alloc");
  void (*return_buffer)(void*) = library.find<void(void*)>("blas_memory_free");

  /// The build without threads has no locks either, and serves one caller at a time.
  int most_callers = get_parallel != nullptr && get_parallel() == 0 ? 1 : std::numeric_limits<int>::max();
  bool has_buffers = false;
  int callers = 0;
  int forks = 0;  ///< that are under way
  int former_threads = 1;
  std::condition_variable_any changed;
  OwningProcess process;

  /// OpenBLAS keeps the buffers that are returned, and hands them to later callers.
  void set_buffers_aside(std::int64_t room) {
    require_address_space(blas_buffer_bytes, "multiplying matrices with OpenBLAS");
    std::vector<void*> buffers(
        std::clamp<std::int64_t>(room / 4 / blas_buffer_bytes, 1, std::min(most_callers, usable_cores())));
    for (void*& buffer : buffers) buffer = take_buffer(0);
    for (void* buffer : buffers) return_buffer(buffer);
    most_callers = static_cast<int>(buffers.size());
    has_buffers = true;
  }
};

ProcessMutex& blas_mutex() {
  static auto* mutex = new ProcessMutex;
  return *mutex;
}

Blas* blas = nullptr;  // never destroyed, because a static cache may still work

/// OpenBLAS ends its threads for a fork, and a turn would start them again: the child would then wait for
/// them.
void end_turns_for_fork() {
  std::unique_lock lock(blas_mutex());
  if (blas->process.inherited()) return;
  ++blas->forks;
  blas->changed.wait(lock, [] { return blas->callers == 0; });
}

void allow_turns_after_fork() {
  const std::lock_guard lock(blas_mutex());
  if (blas->process.inherited()) return;
  --blas->forks;
  blas->changed.notify_all();
}

}  // namespace

void prepare_blas() {
  const std::lock_guard lock(blas_mutex());
  // A child has none of the threads that were calling.
  if (blas == nullptr || blas->process.inherited()) blas = new Blas;
  // Later than OpenBLAS's handler, and so called before it.
  [[maybe_unused]] static const int once =
      pthread_atfork(end_turns_for_fork, allow_turns_after_fork, nullptr);
  if (blas->has_buffers || blas->take_buffer == nullptr || blas->return_buffer == nullptr) return;
  if (const auto room = address_space_left()) blas->set_buffers_aside(*room);
}

// Our threads share the work, so OpenBLAS must not share it again. The setting is the whole process's, and is
// put back when the last turn ends.
BlasTurn::BlasTurn() : sgemm(blas->cblas_sgemm) {
  std::unique_lock lock(blas_mutex());
  blas->changed.wait(lock, [] { return blas->forks == 0 && blas->callers < blas->most_callers; });
  ++blas->callers;
  if (blas->set_threads == nullptr) return;
  if (blas->callers == 1) blas->former_threads = blas->get_threads();
  blas->set_threads(1);  // in each thread, for the build that uses OpenMP
}

BlasTurn::~BlasTurn() {
  const std::lock_guard lock(blas_mutex());
  if (--blas->callers == 0 && blas->set_threads != nullptr) blas->set_threads(blas->former_threads);
  blas->changed.notify_all();
}

}  // namespace imgcache::detail
