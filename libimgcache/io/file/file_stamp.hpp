#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <imgcache/core/error.hpp>
#include <optional>
#include <string>

#include "io/file/file_name.hpp"
#include "io/file/input_file.hpp"

namespace imgcache::detail {

/// What changes when a file is written or replaced.
struct FileState {
  FileIdentity identity;
  off_t size;
  std::pair<time_t, long> modified;

  explicit FileState(const struct stat& status)
      : identity(status.st_dev, status.st_ino),
        size(status.st_size),
        modified(status.st_mtim.tv_sec, status.st_mtim.tv_nsec) {}

  static std::optional<FileState> of(const std::string& path) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 ? std::optional(FileState(status)) : std::nullopt;
  }

  static std::optional<FileState> of(const Descriptor& file) {
    struct stat status {};
    return fstat(file.get(), &status) == 0 ? std::optional(FileState(status)) : std::nullopt;
  }

  bool operator==(const FileState&) const = default;
  /// Whether the file is as it was, but for datasets that this process has added.
  bool continues(FileState earlier) const;
};

/// As text to be stored. Not the inode or the device, which differ between the machines of a cluster.
std::string size_and_date(const FileState& state);
/// "absent" if there is no such file.
std::string size_and_date(const std::string& path);

/// Whether the path still leads to this open file.
bool names_file(const std::string& path, const Descriptor& file);

void record_addition(const FileState& before, const FileState& after);
bool was_added_to_in_place(FileIdentity file);

/// Notices that a file was written, under whatever name, or replaced. One that was only moved or removed is
/// still whole for its readers. So is one with a named dataset that was replaced, as other jobs that add to
/// it do.
class FileStamp {
 public:
  explicit FileStamp(const FileName& name)
      : name_(name.file),
        path_(name.dataset.empty() ? absolute(name.file) : ""),
        file_(::open(name.file.c_str(), O_PATH | O_CLOEXEC)),
        stamp_(FileState::of(file_)) {}

  void verify() const {
    std::optional<FileState> now = path_.empty() ? std::nullopt : FileState::of(path_);
    if (!now) now = FileState::of(file_);
    if (now && !(stamp_ && now->continues(*stamp_)))
      throw FileError(name_, "has changed since it was opened");
  }

 private:
  static std::string absolute(const std::string& path) {
    std::error_code ignored;
    return std::filesystem::absolute(path, ignored);
  }

  std::string name_;
  std::string path_;  ///< empty if the file may be replaced
  Descriptor file_;
  std::optional<FileState> stamp_;
};

}  // namespace imgcache::detail
