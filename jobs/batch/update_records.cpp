#include "batch/update_records.hpp"

#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <imgcache/core/bytes.hpp>

#include "run/quoting.hpp"

// A record is JSON: {"results": {"fingerprint": ..., "files": ...}, "inputs": {FILE: {"states": [...],
// "checksums": {DATASET: ...}}}}. An input's checksums hold in each of its states, between which only we have
// added to it.

namespace imgcache::jobs {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

fs::path record_beside(const fs::path& output) {
  constexpr std::size_t longest_name = NAME_MAX - sizeof("..update");
  return output.parent_path() / fmt::format(".{}.update", output.filename().string().substr(0, longest_name));
}

/// So that a project may move.
std::string name_in_record(const fs::path& file, const fs::path& output) {
  return spelt_out(file.lexically_relative(output.parent_path()).string(), "\\");
}

/// Null for whatever is not there, so that any content can be looked into.
const Json& member(const Json& object, const std::string& name) {
  static const Json none;
  return object.contains(name) ? object[name] : none;
}

bool holds_in(const Json& input, const std::string& state) {
  const Json& states = member(input, "states");
  return states.is_array() && std::ranges::count(states, Json(state)) > 0 &&
         member(input, "checksums").is_object();
}

Json read_record(const detail::Descriptor& file, const std::string& path) {
  const auto state = detail::FileState::of(file);
  std::string text(state && state->size <= 256_MiB ? state->size : 0, '\0');
  text.resize(file.read_at(0, std::as_writable_bytes(std::span(text)), path));
  const auto is_shallow = [](int depth, auto /*event*/, const Json& /*part*/) { return depth < 8; };
  Json record = Json::parse(text, is_shallow, false);
  return member(record, "inputs").is_object() ? record : Json{{"inputs", Json::object()}};
}

/// Nothing if one is a pipe or a device, which holds no result.
std::optional<std::string> states_of(const std::vector<std::string>& outputs) {
  std::string states;
  for (const std::string& path : outputs) {
    std::error_code absent;
    if (fs::is_other(path, absent)) return std::nullopt;
    states += (fs::is_directory(path, absent) ? "folder" : detail::size_and_date(path)) + ';';
  }
  return states;
}

}  // namespace

std::optional<std::uint32_t> UpdateRecords::checksum(const ChecksumKey& key) {
  const std::lock_guard lock(mutex_);
  const Json& input = member(member(load(key.output), "inputs"), name_in_record(key.file, key.output));
  const Json& sum = member(member(input, "checksums"), key.dataset);
  if (!holds_in(input, key.state) || !sum.is_number_unsigned()) return std::nullopt;
  return sum.get<std::uint32_t>();
}

void UpdateRecords::learn(const ChecksumKey& key, std::uint32_t checksum) {
  const std::lock_guard lock(mutex_);
  unsaved_.emplace(key.output, std::pair(key, checksum));
}

void UpdateRecords::save_all() {
  const std::lock_guard lock(mutex_);
  for (auto next = unsaved_.begin(); next != unsaved_.end();) {
    const std::string output = next->first;
    std::error_code absent;
    if (fs::exists(output, absent) && !fs::is_other(output, absent)) save(output, std::nullopt);
    next = unsaved_.upper_bound(output);
  }
}

std::optional<std::string> UpdateRecords::fingerprint(const std::vector<std::string>& outputs) {
  const std::lock_guard lock(mutex_);
  const Json& results = member(load(outputs[0]), "results");
  const Json& fingerprint = member(results, "fingerprint");
  const auto states = states_of(outputs);
  if (!states || member(results, "files") != *states || !fingerprint.is_string()) return std::nullopt;
  return fingerprint.get<std::string>();
}

void UpdateRecords::record(const std::vector<std::string>& outputs, const std::string& fingerprint) {
  const std::lock_guard lock(mutex_);
  if (const auto states = states_of(outputs))
    save(outputs[0], std::nullopt, {{"fingerprint", fingerprint}, {"files", *states}});
}

detail::AdditionWatcher UpdateRecords::watcher(const std::string& file) {
  return [this, file](const std::optional<detail::FileState>& before, const detail::FileState& after) {
    const std::lock_guard lock(mutex_);
    if (std::error_code absent; unsaved_.contains(file) || fs::exists(record_beside(file), absent))
      save(file, Step(before ? size_and_date(*before) : "", size_and_date(after)));
  };
}

const Json& UpdateRecords::load(const std::string& output) {
  if (loaded_.first == output) return loaded_.second;
  const fs::path path = record_beside(output);
  const detail::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  std::error_code absent;
  loaded_ = {output, file && fs::is_regular_file(path, absent) ? read_record(file, path) : Json()};
  return loaded_.second;
}

void UpdateRecords::save(const std::string& output, const std::optional<Step>& step, const Json& results) {
  const fs::path path = record_beside(output);
  try {
    constexpr mode_t mode = 0666;  // less the umask
    const detail::Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, mode));
    if (!file) detail::throw_errno(path, "cannot create");
    ::flock(file.get(), LOCK_EX);
    Json record = read_record(file, path);
    Json& inputs = record["inputs"];
    for (auto [lesson, end] = unsaved_.equal_range(output); lesson != end; ++lesson) {
      const auto& [key, checksum] = lesson->second;
      Json& input = inputs[name_in_record(key.file, output)];
      if (!holds_in(input, key.state)) {
        const bool is_stale =
            key.state != (step && key.file == output ? step->first : detail::size_and_date(key.file));
        if (is_stale) continue;
        input = {{"states", Json::array({key.state})}, {"checksums", Json::object()}};
      }
      input["checksums"][key.dataset] = checksum;
    }
    if (const std::string own = name_in_record(output, output);
        step && holds_in(member(inputs, own), step->first)) {
      constexpr std::size_t most_states = 1024;
      Json& states = inputs[own]["states"];
      states.push_back(step->second);
      if (states.size() > most_states) states.erase(0);
    }
    if (!results.is_null()) record["results"] = results;
    const std::string text = record.dump() + '\n';
    if (::ftruncate(file.get(), 0) != 0) detail::throw_errno(path, "cannot write");
    file.write_at(0, std::as_bytes(std::span(text)), path);
  } catch (const FileError& error) {
    if (!std::exchange(has_warned_, true))
      log_.warning(fmt::format("{}; the next --update will take longer", error.what()));
  }
  unsaved_.erase(output);
  loaded_ = {};
}

}  // namespace imgcache::jobs
