#include "support/interrupt.hpp"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <imgcache/core/printable.hpp>
#include <optional>

#include "io/file/file_stamp.hpp"
#include "support/messages.hpp"

namespace imgcache::app {
namespace {

struct NotedCheckpoint {
  std::string path;
  std::string shown;
  std::optional<detail::FileState> foreign;  ///< as it was before this job

  bool holds_progress() const {
    const auto now = detail::FileState::of(path);
    return now && now->size > 0 && now != foreign;
  }
};

std::atomic<int> noted_signal = 0;
std::atomic<std::time_t> noted_time = 0;
std::atomic<const NotedCheckpoint*> noted_checkpoint =
    nullptr;  // never destroyed: the watchdog outlives main()
std::atomic<OutputStage> output_stage = OutputStage::unnamed;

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

void note_checkpoint(const std::string& path, bool resumes) {
  noted_checkpoint =
      new NotedCheckpoint{path, printable(path), resumes ? std::nullopt : detail::FileState::of(path)};
}

void note_output_stage(OutputStage stage) { output_stage = stage; }

void tell_interrupt() {
  if (const NotedCheckpoint* checkpoint = noted_checkpoint;
      checkpoint != nullptr && checkpoint->holds_progress())
    return tell_last({"interrupted; the same command with --resume goes on from ", checkpoint->shown});
  switch (output_stage) {
    case OutputStage::unnamed:
      return tell_last({"interrupted; nothing was written"});
    case OutputStage::taking_names:
      return tell_last({"interrupted; each output is either complete or as it was"});
    case OutputStage::named:
      return tell_last({"interrupted; the outputs are complete"});
  }
}

void die_by(int signal) {
  std::signal(signal, SIG_DFL);
  mask(SIG_UNBLOCK, {signal});
  std::raise(signal);
}

void resume_interrupt() { die_by(noted_signal); }

}  // namespace imgcache::app
