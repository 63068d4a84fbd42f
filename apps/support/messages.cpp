#include "support/messages.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <imgcache/core/error.hpp>
#include <imgcache/core/printable.hpp>
#include <mutex>
#include <system_error>
#include <tuple>

namespace imgcache::app {
namespace {

constexpr double terminal_interval_seconds = 0.2;
constexpr double first_log_line_seconds = 2;
constexpr double longest_log_interval_seconds = 60;

std::mutex screen_mutex;  // the cache may warn on any thread
std::atomic<bool> progress_on_screen = false;
bool silenced = false;  // set before any thread starts

/// Replaces the progress line, if that is the last thing on the terminal.
void write_message(const std::string& text) {
  const std::lock_guard lock(screen_mutex);
  std::fputs(((progress_on_screen ? "\r\033[K" : "") + text).c_str(), stderr);
  progress_on_screen = !text.ends_with('\n');
}

void write_line(std::string text) {
  std::replace(text.begin(), text.end(), '\n', ' ');
  write_message(printable(text) + '\n');
}

std::string format_rate(double per_second, std::string_view unit) {
  return fmt::format("{:.{}f} {}s/s", per_second, per_second < 100 ? 2 : 0, unit);
}

}  // namespace

void print(const std::string& text) {
  if (std::fputs(printable(text, "\n\t").c_str(), stdout) == EOF || std::fflush(stdout) == EOF) {
    throw FileError("standard output", std::generic_category().message(errno));
  }
}

void show_message(const JobMessage& message) {
  using enum JobMessage::Kind;
  if (!silenced || message.kind == alert || message.kind == warning) write_line(to_string(message));
}

void tell_error(std::string_view cause) { write_line(fmt::format("imgcache: {}", cause)); }

void tell_last(std::initializer_list<std::string_view> parts) {
  static std::atomic<bool> told = false;
  if (told.exchange(true)) return;
  std::array<char, 4096> line{};  // a pipe that has room takes so much at once
  std::size_t length = std::string_view(progress_on_screen ? "\r\033[K" : "").copy(line.data(), line.size());
  for (const std::string_view part : parts)
    length += part.copy(line.data() + length, line.size() - 1 - length);
  line[length++] = '\n';
  constexpr int most_milliseconds = 100;  // nobody may be reading
  pollfd screen{.fd = STDERR_FILENO, .events = POLLOUT};
  if (::poll(&screen, 1, most_milliseconds) > 0) std::ignore = ::write(STDERR_FILENO, line.data(), length);
}

void silence_information() { silenced = true; }

ProgressLine::ProgressLine()
    : terminal_(isatty(STDERR_FILENO) == 1), next_seconds_(terminal_ ? 0 : first_log_line_seconds) {}

void ProgressLine::show(const JobProgress& progress) {
  using Clock = std::chrono::steady_clock;
  if (silenced || !progress.total) return;
  if (!start_) start_ = Clock::now();
  const double now = std::chrono::duration<double>(Clock::now() - *start_).count();
  const double rate = static_cast<double>(progress.done) / now;
  const char* const unit = progress.counts_inputs ? "input" : "image";
  const auto images = [&] {
    return fmt::format("{} {}{}", *progress.total, unit, progress.total == 1 ? "" : "s");
  };
  if (progress.stage == JobProgress::Stage::done)
    return write_line(fmt::format("{} in {:.3f} s, {}", images(), now, format_rate(rate, unit)));
  if (progress.stage != JobProgress::Stage::working || progress.done == 0 || now < next_seconds_) return;
  next_seconds_ = now + (terminal_ ? terminal_interval_seconds : std::min(now, longest_log_interval_seconds));
  write_message(fmt::format("{} of {}, {}, {} left{}", progress.done, images(), format_rate(rate, unit),
                            format_duration(static_cast<double>(*progress.total - progress.done) / rate),
                            terminal_ ? "" : "\n"));
}

}  // namespace imgcache::app
