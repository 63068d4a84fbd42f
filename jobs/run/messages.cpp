#include "run/messages.hpp"

#include <fmt/core.h>

#include <cmath>

namespace imgcache {

std::string to_string(const ImageRange& range) {
  return fmt::format("{}:{}", range.first, range.last ? std::to_string(*range.last) : "");
}

std::string to_string(const JobMessage& message) {
  using enum JobMessage::Kind;
  return (message.kind == note ? "note: " : message.kind == warning ? "warning: " : "") + message.text;
}

std::string format_duration(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

namespace jobs {

void Log::add(const JobMessage& message) {
  const std::lock_guard lock(mutex_);
  if (messages_.size() < most_kept_) messages_.push_back(message);
  if (callback_) callback_(message);
}

std::vector<JobMessage> Log::messages() {
  const std::lock_guard lock(mutex_);
  return messages_;
}

std::string count_images(std::int64_t count) {
  return fmt::format("{} image{}", count, count == 1 ? "" : "s");
}

}  // namespace jobs
}  // namespace imgcache
