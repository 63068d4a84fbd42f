#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "io/descriptor.hpp"
#include "resume/job_identity.hpp"

namespace imgcache::app {

/// A job's saved progress: records that survive a kill at any moment. docs/formats.md has the layout.
/// A failure to save is told once and does not stop the job, which may well end without needing it.
class Checkpoint {
 public:
  Checkpoint(std::string path, JobIdentity job);

  const std::string& path() const { return path_; }
  bool exists() const;
  /// Whether it holds this job's progress.
  bool in_use() const { return file_ && exists(); }

  /// The records that are whole, which append() then continues. Throws FileError unless the file is a
  /// checkpoint of this job.
  std::vector<std::string> load();

  /// The first call replaces a file that was not loaded.
  void append(const std::string& record);
  /// Leaves only this record.
  void replace(const std::string& record);

  void remove() const;

 private:
  void give_up(const std::exception& error);
  void open_at(std::int64_t end);

  std::string path_;
  JobIdentity job_;
  detail::Descriptor file_;
  bool failed_ = false;
  std::chrono::steady_clock::time_point synchronised_ = std::chrono::steady_clock::now();
};

}  // namespace imgcache::app
