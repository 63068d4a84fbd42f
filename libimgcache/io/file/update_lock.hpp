#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <thread>

#include "core/leftovers.hpp"
#include "io/file/descriptor.hpp"

namespace imgcache::detail {

/// Lets one job at a time update a file, also on a file system without locks. The lock is a hidden file
/// beside it, because an update replaces the file itself. Whoever signs that first holds it, and keeps it
/// fresh.
class UpdateLock {
 public:
  /// Waits while another job holds it, unless an Interruption ends that. `path` is for errors.
  UpdateLock(const std::string& path, const std::filesystem::path& target);
  UpdateLock(const UpdateLock&) = delete;
  UpdateLock& operator=(const UpdateLock&) = delete;
  ~UpdateLock();

 private:
  std::filesystem::path name_;
  Descriptor file_;
  std::optional<Leftover> leftover_;
  std::jthread heartbeat_;
};

}  // namespace imgcache::detail
