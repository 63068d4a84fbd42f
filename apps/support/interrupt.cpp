#include "support/interrupt.hpp"

#include <atomic>
#include <csignal>
#include <ctime>

namespace imgcache::app {
namespace {

std::atomic<int> noted_signal = 0;
std::atomic<std::time_t> noted_time = 0;
std::string saved_progress;

void die_by(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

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

}  // namespace

void defer_interrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    // What the parent ignores, as nohup does, stays ignored.
    if (std::signal(signal, note) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  // A write beyond the limit on file sizes then fails like any other.
  std::signal(SIGXFSZ, SIG_IGN);
}

void throw_if_interrupted() {
  if (noted_signal != 0) throw Interrupted();
}

void note_saved_progress(const std::string& checkpoint) { saved_progress = checkpoint; }

std::string describe_interrupt() {
  if (saved_progress.empty()) return "interrupted; nothing was written";
  return "interrupted; the same command with --resume goes on from " + saved_progress;
}

void resume_interrupt() { die_by(noted_signal); }

}  // namespace imgcache::app
