#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <imgcache/core/error.hpp>
#include <optional>
#include <string>
#include <tuple>

namespace imgcache::detail {

/// Notices that a file was written or replaced. One that was only removed is still whole for its readers.
class FileStamp {
 public:
  explicit FileStamp(const std::string& path) : name_(path), path_(absolute(path)), stamp_(read()) {}

  void verify() const {
    if (const auto now = read(); now && now != stamp_)
      throw FileError(name_, "has changed since it was opened");
  }

 private:
  using Stamp = std::tuple<dev_t, ino_t, off_t, time_t, long>;

  static std::string absolute(const std::string& path) {
    std::error_code ignored;
    return std::filesystem::absolute(path, ignored);
  }

  std::optional<Stamp> read() const {
    struct stat status {};
    if (stat(path_.c_str(), &status) != 0) return std::nullopt;
    return Stamp{status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  }

  std::string name_;
  std::string path_;
  std::optional<Stamp> stamp_;
};

}  // namespace imgcache::detail
