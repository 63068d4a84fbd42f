#pragma once

#include <string>
#include <string_view>
#include <vector>

// Names with *, ? and **, which stand for files and for datasets in them. Brackets are slices, or text.

namespace imgcache::detail {

inline bool has_wildcards(std::string_view name) {
  return name.find_first_of("*?") != std::string_view::npos;
}

/// What a name such as "runs/*.h5:/scan*/frames[::2]" matches, each with that slice, in natural order. A part
/// of it that exists as it stands is no pattern. Throws FileError for a folder or a file that cannot be
/// listed.
/// With `keeps_unreadable`, a file whose datasets cannot be listed matches as FILE:PATTERN instead, and
/// opening that tells the cause.
std::vector<std::string> match_pattern(const std::string& pattern, bool keeps_unreadable);

}  // namespace imgcache::detail
