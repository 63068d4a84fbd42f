#pragma once

#include <string>

#include "io/file/descriptor.hpp"

namespace imgcache::app {

/// Reserves a name in a folder among the processes of this machine, whether or not a file has it yet. It is a
/// lock on one byte of the folder, so nothing is left of it after a kill.
class NameClaim {
 public:
  explicit NameClaim(const std::string& path);

  /// False if another process has the name.
  bool granted() const { return granted_; }

  static bool any_in(const std::string& folder);

 private:
  detail::Descriptor folder_;
  bool granted_ = false;
};

}  // namespace imgcache::app
