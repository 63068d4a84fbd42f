#include "support/messages.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cmath>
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
std::atomic<bool> meter_on_screen = false;
bool silenced = false;  // set before any thread starts

/// Replaces the meter's line, if that is the last thing on the terminal.
void write_message(const std::string& text) {
  const std::lock_guard lock(screen_mutex);
  std::fputs(((meter_on_screen ? "\r\033[K" : "") + text).c_str(), stderr);
  meter_on_screen = !text.ends_with('\n');
}

std::string format_rate(double per_second) {
  return fmt::format("{:.{}f} images/s", per_second, per_second < 100 ? 2 : 0);
}

}  // namespace

void print(const std::string& text) {
  if (std::fputs(printable(text, "\n\t").c_str(), stdout) == EOF || std::fflush(stdout) == EOF) {
    throw FileError("standard output", std::generic_category().message(errno));
  }
}

void tell(std::string_view line) {
  std::string text(line);
  std::replace(text.begin(), text.end(), '\n', ' ');
  write_message(printable(text) + '\n');
}

void tell_error(std::string_view cause) { tell(fmt::format("imgcache: {}", cause)); }

void tell_last(std::initializer_list<std::string_view> parts) {
  static std::atomic<bool> told = false;
  if (told.exchange(true)) return;
  std::array<char, 4096> line{};  // a pipe that has room takes so much at once
  std::size_t length = std::string_view(meter_on_screen ? "\r\033[K" : "").copy(line.data(), line.size());
  for (const std::string_view part : parts)
    length += part.copy(line.data() + length, line.size() - 1 - length);
  line[length++] = '\n';
  constexpr int most_milliseconds = 100;  // nobody may be reading
  pollfd screen{.fd = STDERR_FILENO, .events = POLLOUT};
  if (::poll(&screen, 1, most_milliseconds) > 0) std::ignore = ::write(STDERR_FILENO, line.data(), length);
}

void inform(std::string_view line) {
  if (!silenced) tell(line);
}

void silence_information() { silenced = true; }

std::string format_duration(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

std::string count_images(std::int64_t count) {
  return fmt::format("{} image{}", count, count == 1 ? "" : "s");
}

Meter::Meter(std::int64_t total)
    : total_(total),
      terminal_(isatty(STDERR_FILENO) == 1),
      next_seconds_(terminal_ ? 0 : first_log_line_seconds) {}

void Meter::show(std::int64_t done) {
  const double now = seconds();
  if (silenced || done == 0 || now < next_seconds_) return;
  next_seconds_ = now + (terminal_ ? terminal_interval_seconds : std::min(now, longest_log_interval_seconds));
  const double rate = static_cast<double>(done) / now;
  write_message(fmt::format("{} of {}, {}, {} left{}", done, count_images(total_), format_rate(rate),
                            format_duration(static_cast<double>(total_ - done) / rate),
                            terminal_ ? "" : "\n"));
}

void Meter::finish() const {
  const double taken = seconds();
  inform(fmt::format("{} in {:.3f} s, {}", count_images(total_), taken,
                     format_rate(static_cast<double>(total_) / taken)));
}

double Meter::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

}  // namespace imgcache::app
