#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <imgcache/core/error.hpp>
#include <optional>
#include <string>

#include "io/input_file.hpp"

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

  bool operator==(const FileState&) const = default;
};

/// Notices that a file was written, under whatever name, or replaced. One that was only moved or removed is
/// still whole for its readers.
class FileStamp {
 public:
  explicit FileStamp(const std::string& path)
      : name_(path),
        path_(absolute(path)),
        file_(::open(path.c_str(), O_PATH | O_CLOEXEC)),
        stamp_(of_file()) {}

  void verify() const {
    std::optional<FileState> now = FileState::of(path_);
    if (!now) now = of_file();
    if (now && now != stamp_) throw FileError(name_, "has changed since it was opened");
  }

 private:
  static std::string absolute(const std::string& path) {
    std::error_code ignored;
    return std::filesystem::absolute(path, ignored);
  }

  std::optional<FileState> of_file() const {
    struct stat status {};
    return fstat(file_.get(), &status) == 0 ? std::optional(FileState(status)) : std::nullopt;
  }

  std::string name_;
  std::string path_;
  Descriptor file_;
  std::optional<FileState> stamp_;
};

}  // namespace imgcache::detail
