#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "io/file/descriptor.hpp"
#include "resume/job_identity.hpp"
#include "resume/name_lock.hpp"
#include "run/messages.hpp"

namespace imgcache::jobs {

/// A job's saved progress: records that survive a kill at any moment. tests/stored/README.md has the layout.
/// A failure to save is told once and does not stop the job, which may well end without needing it.
class Checkpoint {
 public:
  /// Throws FileError if another job uses it or, without `force`, if some other file has its name.
  /// `on_saved` is called whenever the file has been made anew.
  Checkpoint(std::string path, JobIdentity job, bool force, Log& log, std::function<void()> on_saved);

  const std::string& path() const { return path_; }
  bool exists() const;

  /// The records that are whole, which append() then continues. Throws FileError unless the file is a
  /// checkpoint of this job.
  std::vector<std::string> load();
  /// Of the format that load() found. append() cannot continue an earlier one.
  int loaded_version() const { return loaded_version_; }

  /// The first call replaces a file that was not loaded.
  void append(const std::string& record);
  /// Leaves only this record.
  void replace(const std::string& record);

  void remove() const;

 private:
  void give_up(const std::exception& error);
  bool is_held() const;
  void refuse_other_file() const;
  void lock();

  std::string path_;
  JobIdentity job_;
  bool force_;
  Log& log_;
  std::function<void()> on_saved_;
  NameLock name_lock_;
  detail::Descriptor file_;  ///< locked, which jobs on other machines see too
  std::int64_t end_ = 0;     ///< of this job's records
  int loaded_version_ = 0;
  bool failed_ = false;
  std::chrono::steady_clock::time_point synchronised_ = std::chrono::steady_clock::now();
};

}  // namespace imgcache::jobs
