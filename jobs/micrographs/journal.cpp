#include "micrographs/journal.hpp"

#include <fmt/core.h>
#include <sys/file.h>

#include <climits>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "io/file/file_stamp.hpp"
#include "io/file/output_file.hpp"
#include "outputs/place.hpp"
#include "run/quoting.hpp"

// A line is a JSON array: the key, and then the fields of its entry.

namespace imgcache::jobs {
namespace {

std::string journal_key(const std::string& key) { return spelt_out(key, "\\"); }

/// It begins with a line's end too, as the line before may have been cut short.
std::string journal_line(const std::string& key, const JournalEntry& entry) {
  const auto line = nlohmann::json::array(
      {key, entry.input, entry.content, entry.fingerprint, entry.outputs, entry.values});
  return '\n' + line.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Journal::Journal(const std::string& table, Log& log) : log_(log) {
  const std::filesystem::path file = place_of(table)[0];
  std::error_code absent;
  if (table.starts_with("/dev/fd/") || table == "/dev/stdout" || std::filesystem::is_other(file, absent))
    return;
  constexpr std::size_t longest_name = NAME_MAX - sizeof("..journal");
  path_ = file.parent_path() / fmt::format(".{}.journal", file.filename().string().substr(0, longest_name));
  entries_ = read();
}

std::map<std::string, JournalEntry> Journal::read() const {
  std::map<std::string, JournalEntry> entries;
  if (std::error_code absent; !std::filesystem::is_regular_file(path_, absent)) return entries;
  std::ifstream file(path_);
  const auto is_shallow = [](int depth, auto /*event*/, const nlohmann::json& /*part*/) { return depth < 3; };
  for (std::string text; std::getline(file, text);) {
    try {
      const auto line = nlohmann::json::parse(text, is_shallow);
      const auto word = [&](std::size_t i) { return line.at(i).get<std::string>(); };
      entries.insert_or_assign(
          word(0), JournalEntry{word(1), word(2), word(3), word(4), line.at(5).get<std::vector<double>>()});
    } catch (const nlohmann::json::exception&) {
      continue;
    }
  }
  return entries;
}

const JournalEntry* Journal::find(const std::string& key) const {
  const auto found = entries_.find(journal_key(key));
  return found != entries_.end() ? &found->second : nullptr;
}

void Journal::add(const std::string& key, const JournalEntry& entry) {
  if (path_.empty()) return;
  const std::lock_guard lock(mutex_);
  try {
    constexpr mode_t mode = 0666;  // less the umask
    const detail::Descriptor file(
        ::open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, mode));
    if (!file) detail::throw_errno(path_, "cannot create");
    ::flock(file.get(), LOCK_EX);  // NFS does not append in one step
    const std::string line = journal_line(journal_key(key), entry);
    file.write_at(::lseek(file.get(), 0, SEEK_END), std::as_bytes(std::span(line)), path_);
  } catch (const FileError& error) {
    if (!std::exchange(has_warned_, true))
      log_.warning(fmt::format("{}; the next --update will take longer", error.what()));
  }
}

void Journal::compact() {
  if (std::error_code absent; entries_.empty() || std::filesystem::is_symlink(path_, absent)) return;
  try {
    detail::OutputFile file(path_);
    for (const auto& [key, entry] : read()) file.append(journal_line(key, entry));
    file.commit();
  } catch (const FileError&) {
    return;  // it stays as it was
  }
}

std::string Journal::name_of(const std::string& path) const {
  const std::filesystem::path file = place_of(path)[0];
  const std::string relative = file.lexically_relative(std::filesystem::path(path_).parent_path());
  return journal_key(relative + ':' + detail::split_file_name(path).dataset);
}

}  // namespace imgcache::jobs
