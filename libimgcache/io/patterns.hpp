#pragma once

#include <exception>
#include <map>
#include <string>
#include <string_view>
#include <vector>

// Names with *, ? and **, which stand for files and for datasets in them. Brackets are slices, or text.

namespace imgcache::detail {

/// Why files could not be looked into, by the match that stands for each.
using Unreadable = std::map<std::string, std::exception_ptr>;

inline bool has_wildcards(std::string_view name) {
  return name.find_first_of("*?") != std::string_view::npos;
}

/// What a name such as "runs/*.h5:/scan*/frames[::2]" matches, each with that slice, in natural order. A part
/// of it that exists as it stands is no pattern. Throws FileError for a folder or a file that cannot be
/// listed.
/// With `unreadable`, a file whose datasets cannot be listed matches as FILE:PATTERN instead.
std::vector<std::string> match_pattern(const std::string& pattern, Unreadable* unreadable = nullptr);

}  // namespace imgcache::detail
