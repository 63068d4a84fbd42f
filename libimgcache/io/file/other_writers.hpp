#pragma once

#include <set>
#include <string>

namespace imgcache::detail {

/// Those of these real paths that another process has open for writing, as far as this user can see on this
/// machine.
std::set<std::string> open_for_writing(const std::set<std::string>& paths);

}  // namespace imgcache::detail
