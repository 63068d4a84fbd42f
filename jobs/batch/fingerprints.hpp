#pragma once

#include <set>

#include "batch/tasks.hpp"
#include "batch/update_records.hpp"
#include "io/pixel_checksum.hpp"

namespace imgcache::jobs {

/// 18 characters that stand for any bytes.
std::string digest(const std::string& bytes);

/// An open input, and what tells whether it has changed: a file's size and date or, as a dataset shares its
/// file, its description and the checksum of its pixels.
struct WatchedInput {
  detail::OpenFile file;
  std::string facts{};
  ChecksumKey key{};
  std::uint32_t checksum = 0;
  std::shared_ptr<detail::PixelChecksum> unknown_checksum{};  ///< which the job's own reading fills in
};

/// All that a task's results depend on, as far as that is known before its work.
struct Fingerprint {
  std::string facts;
  std::string checksums;
  std::optional<WatchedInput> input{};  ///< if it has just one
};

/// Tells whether results are current. Any thread may call it.
class Fingerprints {
 public:
  /// Throws if the references cannot be read.
  Fingerprints(const std::string& name, const RunOptions& options, const FileJob& job,
               std::span<const Task> tasks, Log& log);

  /// False too if an input cannot be read, so that the work reports it. It reads pixels only from a file that
  /// has changed.
  bool is_current(const Task& task);

  /// Opens the inputs, and throws as that does.
  Fingerprint begin(const Task& task);
  /// After the work.
  std::string complete(Fingerprint& fingerprint);

  /// Null without RunOptions::update.
  UpdateRecords* records() { return options_.update ? &records_ : nullptr; }

 private:
  WatchedInput watch(const std::string& path, const OpenOptions& open, const ImageRange& range,
                     const Task& task);
  std::string checksum_of(WatchedInput& input);
  std::optional<std::string> recorded(const Task& task);

  const RunOptions& options_;
  std::set<std::string> dataset_files_;
  UpdateRecords records_;
  detail::Workers workers_;
  std::string settings_;
  Fingerprint common_;
};

}  // namespace imgcache::jobs
