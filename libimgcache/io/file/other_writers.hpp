#pragma once

#include <set>
#include <string>
#include <system_error>

namespace imgcache::detail {

/// The code of an error about a file that another program has open for writing.
inline std::error_code file_is_locked() { return std::make_error_code(std::errc::operation_would_block); }

/// Those of these real paths that another process has open for writing, as far as this user can see on this
/// machine.
std::set<std::string> open_for_writing(const std::set<std::string>& paths);

}  // namespace imgcache::detail
