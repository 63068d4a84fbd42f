#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <imgcache/core/error.hpp>
#include <optional>
#include <string>
#include <tuple>

#include "io/descriptor.hpp"

namespace imgcache::detail {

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
    struct stat status {};
    const std::optional<Stamp> now = stat(path_.c_str(), &status) == 0 ? stamp_of(status) : of_file();
    if (now && now != stamp_) throw FileError(name_, "has changed since it was opened");
  }

 private:
  using Stamp = std::tuple<dev_t, ino_t, off_t, time_t, long>;

  static std::string absolute(const std::string& path) {
    std::error_code ignored;
    return std::filesystem::absolute(path, ignored);
  }

  static Stamp stamp_of(const struct stat& status) {
    return {status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  }

  std::optional<Stamp> of_file() const {
    struct stat status {};
    return fstat(file_.get(), &status) == 0 ? std::optional(stamp_of(status)) : std::nullopt;
  }

  std::string name_;
  std::string path_;
  Descriptor file_;
  std::optional<Stamp> stamp_;
};

}  // namespace imgcache::detail
