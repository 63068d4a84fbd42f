#include "support/interrupt.hpp"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <imgcache/core/printable.hpp>
#include <string>

#include "support/messages.hpp"

namespace imgcache::app {
namespace {

std::atomic<int> noted_signal = 0;
std::atomic<std::time_t> noted_time = 0;
std::atomic<const std::string*> noted_checkpoint = nullptr;  // never destroyed: the watchdog outlives main()
std::atomic<JobProgress::Stage> noted_stage = JobProgress::Stage::opening_inputs;

void note(int signal) {
  // Tools such as `timeout` send one request as two signals, so only a later one means impatience.
  constexpr std::time_t patience_seconds = 2;
  const std::time_t now = std::time(nullptr);
  if (noted_signal == 0) {
    noted_time = now;
    noted_signal = signal;
  } else if (signal != SIGPIPE && now - noted_time >= patience_seconds) {
    die_by(signal);
  }
}

void mask(int how, std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  pthread_sigmask(how, &set, nullptr);
}

}  // namespace

void defer_interrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    // What the parent ignores, as nohup does, stays ignored.
    if (std::signal(signal, note) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  // A write beyond the limit on file sizes then fails like any other.
  std::signal(SIGXFSZ, SIG_IGN);
}

void block_interrupts() { mask(SIG_BLOCK, {SIGINT, SIGTERM, SIGHUP}); }

bool is_interrupted() { return noted_signal != 0; }

void throw_if_interrupted() {
  if (is_interrupted()) throw Interrupted();
}

void follow_job(const JobProgress& progress) {
  using enum JobProgress::Stage;
  if (progress.stage == opening_outputs && noted_stage != opening_outputs) defer_interrupts();
  if (!progress.checkpoint.empty() && noted_checkpoint == nullptr)
    noted_checkpoint = new std::string(printable(progress.checkpoint));
  if (progress.stage != done) throw_if_interrupted();
  noted_stage = progress.counts_inputs && progress.stage == working ? committing : progress.stage;
}

void tell_interrupt() {
  using enum JobProgress::Stage;
  if (noted_stage == done) return tell_last({"interrupted; the outputs are complete"});
  if (const std::string* checkpoint = noted_checkpoint)
    return tell_last({"interrupted; the same command with --resume goes on from ", *checkpoint});
  tell_last({noted_stage == committing ? "interrupted; each output is either complete or as it was"
                                       : "interrupted; nothing was written"});
}

void die_by(int signal) {
  std::signal(signal, SIG_DFL);
  mask(SIG_UNBLOCK, {signal});
  std::raise(signal);
}

void resume_interrupt() { die_by(noted_signal); }

}  // namespace imgcache::app
