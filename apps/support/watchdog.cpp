// What runs here on the watchdog's thread or in a signal handler allocates nothing and takes no lock, as the
// heap may be damaged.

#include "support/watchdog.hpp"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <climits>
#include <csignal>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/printable.hpp>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>

#include "core/host_limits.hpp"
#include "core/leftovers.hpp"
#include "io/file/parser_observer.hpp"
#include "support/interrupt.hpp"
#include "support/messages.hpp"

namespace imgcache::app {
namespace {

using namespace std::chrono_literals;

constexpr auto look_interval = 50ms;
/// For the job to end by itself after an interrupt.
constexpr auto interrupt_grace = 300ms;

class FileNote {
 public:
  void set(const std::string& path) {
    if (path == path_.data()) return;
    path_[path.copy(path_.data(), PATH_MAX - 1)] = '\0';
    shown_[printable(path).copy(shown_.data(), PATH_MAX - 1)] = '\0';
  }

  const char* path() const { return path_.data(); }
  std::string_view shown() const { return shown_.data(); }

 private:
  std::array<char, PATH_MAX> path_{};
  std::array<char, PATH_MAX> shown_{};
};

/// Gives the handler room when a parser has recursed until its stack is full.
void give_thread_a_signal_stack() {
  using Memory = std::array<char, 64_KiB>;
  thread_local std::unique_ptr<Memory> memory;
  if (memory) return;
  memory = std::make_unique_for_overwrite<Memory>();
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) != 0 || stack.ss_flags != SS_DISABLE) return;
  stack = {.ss_sp = memory->data(), .ss_size = memory->size()};
  sigaltstack(&stack, nullptr);
}

class ParserTrace final : public detail::ParserObserver {
 public:
  void parses(const std::string& path) override {
    give_thread_a_signal_stack();
    own_file.set(path);
    if (in_hdf5) hdf5_file.set(path);
  }

  void hdf5_advances() override {
    ++steps;
    if (std::exchange(in_hdf5, true)) return;
    clockid_t own_clock = 0;
    pthread_getcpuclockid(pthread_self(), &own_clock);
    clock = own_clock;
  }

  void hdf5_will_move(double amount) override {
    bytes = std::max(bytes.load(), amount);
    ++steps;
  }

  void hdf5_rests() override {
    in_hdf5 = false;
    clock = 0;
    bytes = 0;
  }

  static inline thread_local FileNote own_file;
  static inline thread_local bool in_hdf5 = false;
  // Of the one thread that is in HDF5.
  FileNote hdf5_file;
  std::atomic<clockid_t> clock = 0;
  std::atomic<std::uint64_t> steps = 0;
  std::atomic<double> bytes = 0;
};

constinit ParserTrace parser_trace;

/// Goes by processor time, so that a slow disk or a busy machine does not look like a loop.
class LoopWatch {
 public:
  bool hdf5_is_stuck() {
    const clockid_t clock = parser_trace.clock;
    timespec time{};
    if (clock == 0 || clock_gettime(clock, &time) != 0) return false;
    const double now = static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
    const std::uint64_t steps = parser_trace.steps;
    const bool same_thread = std::exchange(clock_, clock) == clock;
    if (std::exchange(steps_, steps) != steps || !same_thread) since_ = now;
    return now - since_ > least_seconds && now - since_ > patience_seconds();
  }

 private:
  static constexpr double least_seconds = 5;

  /// One call may list all of a file's objects, or decompress much.
  static double patience_seconds() {
    constexpr double slowest_bytes_per_second = 5e6;
    constexpr double longest_listing_seconds = 600;
    struct stat status {};
    ::stat(parser_trace.hdf5_file.path(), &status);
    return least_seconds + parser_trace.bytes / slowest_bytes_per_second +
           std::min(static_cast<double>(status.st_size) / slowest_bytes_per_second, longest_listing_seconds);
  }

  clockid_t clock_ = 0;
  std::uint64_t steps_ = 0;
  double since_ = 0;
};

/// Of several threads that come here, one returns.
void prepare_to_end() {
  static std::atomic<bool> ending = false;
  while (ending.exchange(true)) ::pause();
  detail::undo_leftovers();
}

[[noreturn]] void fail_now(std::string_view file, std::string_view cause) {
  tell_last({"imgcache: ", file, cause});
  ::_exit(1);
}

bool memory_has_run_out(int error) {
  const auto left = detail::address_space_left();
  return left && (error == ENOMEM || *left < 4_MiB);
}

void on_crash(int signal, siginfo_t* info, void* /*context*/) {
  const int error = errno;
  prepare_to_end();
  if (info->si_code <= 0 && info->si_pid != ::getpid()) return die_by(signal);  // someone sent it
  const bool short_of_memory = memory_has_run_out(error);
  const std::string_view own_file = ParserTrace::own_file.shown();
  if (ParserTrace::in_hdf5 && !own_file.empty()) {
    fail_now(own_file, short_of_memory
                           ? ": is damaged, or memory is short: HDF5 crashed on it (see ulimit -v and -d)"
                           : ": is damaged: HDF5 crashed on it");
  }
  if (short_of_memory)
    fail_now({}, "memory is short: the process has reached its limit (see ulimit -v and -d)");
  // A parser may have written beyond its memory, with effects that show only later.
  if (const std::string_view file = own_file.empty() ? parser_trace.hdf5_file.shown() : own_file;
      !file.empty())
    fail_now(file, ": may be damaged: imgcache crashed after it began to read this file");
  die_by(signal);
}

void catch_crashes() {
  struct sigaction action {};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    struct sigaction former {};
    // A sanitizer's handler stays.
    if (sigaction(signal, nullptr, &former) == 0 && former.sa_handler == SIG_DFL)
      sigaction(signal, &action, nullptr);
  }
}

void keep_watch() {
  for (LoopWatch watch; !is_interrupted(); std::this_thread::sleep_for(look_interval)) {
    if (!watch.hdf5_is_stuck()) continue;
    prepare_to_end();
    fail_now(parser_trace.hdf5_file.shown(), ": is damaged: HDF5 runs in an endless loop on it");
  }
  std::this_thread::sleep_for(interrupt_grace);
  prepare_to_end();
  tell_interrupt();
  resume_interrupt();
}

}  // namespace

void start_watchdog() {
  detail::parser_observer = &parser_trace;
  give_thread_a_signal_stack();
  catch_crashes();
  try {
    std::thread(keep_watch).detach();
  } catch (const std::system_error&) {
    return;  // a job that needs no threads still works
  }
  block_interrupts();
}

}  // namespace imgcache::app
