#include "io/file/file_stamp.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "core/forks.hpp"

namespace imgcache::detail {
namespace {

struct Additions {
  ProcessMutex mutex;
  std::vector<std::pair<FileState, FileState>> steps;  // the earliest first
};

Additions& additions() {
  static auto* known = new Additions;  // never destroyed, because a static stack may close later
  return *known;
}

}  // namespace

bool FileState::continues(FileState earlier) const {
  if (earlier == *this) return true;
  const std::lock_guard lock(additions().mutex);
  for (const auto& [before, after] : additions().steps) {
    if (before == earlier) earlier = after;
    if (earlier == *this) return true;
  }
  return false;
}

std::string size_and_date(const FileState& state) {
  return fmt::format("{} {}.{:09}", state.size, state.modified.first, state.modified.second);
}

std::string size_and_date(const std::string& path) {
  const auto state = FileState::of(path);
  return state ? size_and_date(*state) : "absent";
}

bool names_file(const std::string& path, const Descriptor& file) {
  const auto named = FileState::of(path);
  const auto held = FileState::of(file);
  return named && held && named->identity == held->identity;
}

void record_addition(const FileState& before, const FileState& after) {
  const std::lock_guard lock(additions().mutex);
  additions().steps.emplace_back(before, after);
}

bool was_added_to_in_place(FileIdentity file) {
  const std::lock_guard lock(additions().mutex);
  return std::ranges::any_of(additions().steps, [&](const auto& step) {
    return step.first.identity == file && step.second.identity == file;
  });
}

}  // namespace imgcache::detail
