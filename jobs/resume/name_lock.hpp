#pragma once

#include <string>

#include "io/file/descriptor.hpp"

namespace imgcache::jobs {

/// Reserves a name in a folder among the jobs of this machine, whether or not a file has it yet. It is a
/// lock on one byte of the folder, so nothing is left of it after a kill.
class NameLock {
 public:
  explicit NameLock(const std::string& path);

  /// False if another job has the name.
  bool is_held() const { return held_; }

  static bool any_in(const std::string& folder);

 private:
  detail::Descriptor folder_;
  bool held_ = false;
};

}  // namespace imgcache::jobs
