// What runs here on the watchdog's thread or in a signal handler allocates nothing and takes no lock, as the
// heap may be damaged.

#include "support/watchdog.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <imgcache/core/bytes.hpp>
#include <imgcache/jobs/watchdog.hpp>
#include <memory>
#include <system_error>
#include <thread>

#include "support/interrupt.hpp"
#include "support/messages.hpp"

namespace imgcache::app {
namespace {

using namespace std::chrono_literals;

constexpr auto look_interval = 50ms;
/// For the job to end by itself after an interrupt.
constexpr auto interrupt_grace = 300ms;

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

/// Of several threads that come here, one returns.
void prepare_to_end() {
  static std::atomic<bool> ending = false;
  while (ending.exchange(true)) ::pause();
  remove_unfinished_files();
}

[[noreturn]] void fail_now(std::string_view file, std::string_view cause) {
  tell_last({"imgcache: ", file, cause});
  ::_exit(1);
}

bool memory_has_run_out(int error) {
  const auto left = memory_left_under_limit();
  return left && (error == ENOMEM || *left < 4_MiB);
}

void on_crash(int signal, siginfo_t* info, void* /*context*/) {
  const int error = errno;
  prepare_to_end();
  if (info->si_code <= 0 && info->si_pid != ::getpid()) return die_by(signal);  // someone sent it
  const bool short_of_memory = memory_has_run_out(error);
  const auto [own_file, in_hdf5, hdf5_file] = parser_trace();
  if (in_hdf5 && !own_file.empty()) {
    fail_now(own_file, short_of_memory
                           ? ": is damaged, or memory is short: HDF5 crashed on it (see ulimit -v and -d)"
                           : ": is damaged: HDF5 crashed on it");
  }
  if (short_of_memory)
    fail_now({}, "memory is short: the process has reached its limit (see ulimit -v and -d)");
  // A parser may have written beyond its memory, with effects that show only later.
  if (const std::string_view file = own_file.empty() ? hdf5_file : own_file; !file.empty())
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
  for (; !is_interrupted(); std::this_thread::sleep_for(look_interval)) {
    if (!hdf5_is_stuck()) continue;
    prepare_to_end();
    fail_now(parser_trace().hdf5_file, ": is damaged: HDF5 runs in an endless loop on it");
  }
  std::this_thread::sleep_for(interrupt_grace);
  prepare_to_end();
  tell_interrupt();
  resume_interrupt();
}

}  // namespace

void start_watchdog() {
  trace_parsers(give_thread_a_signal_stack);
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
