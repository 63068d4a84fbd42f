#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "run/messages.hpp"

namespace imgcache::jobs {

/// What is known of a movie or a micrograph that is done.
struct JournalEntry {
  std::string input{};        ///< as Journal::name_of() gives it
  std::string content{};      ///< tells whether that has changed
  std::string fingerprint{};  ///< of all that the results depend on
  std::string outputs{};      ///< their sizes and dates
  std::vector<double> values{};
};

/// The hidden file beside a table, which gains a line as each result is done. So --update knows them, however
/// a run has ended. A line that is lost or damaged costs only time. Any thread, and any rank, may add to it.
class Journal {
 public:
  /// Reads it. A pipe or a device has none.
  Journal(const std::string& table, Log& log);

  /// As it was read.
  const JournalEntry* find(const std::string& key) const;
  void add(const std::string& key, const JournalEntry& entry);
  /// Drops the lines that later ones have replaced, once nobody else adds any.
  void compact();

  /// A name for a file that holds even if the project moves.
  std::string name_of(const std::string& path) const;

 private:
  std::map<std::string, JournalEntry> read() const;

  std::string path_;  ///< empty if there is none
  Log& log_;
  std::map<std::string, JournalEntry> entries_;
  std::mutex mutex_;
  bool has_warned_ = false;
};

}  // namespace imgcache::jobs
