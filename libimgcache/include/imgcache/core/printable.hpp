#pragma once

#include <string>
#include <string_view>

namespace imgcache {

/// Makes text safe to show on a terminal, as for a message that holds names from files. Control characters,
/// those that reorder text, and bytes that are not UTF-8 become such as \x1b and \u202e. The ASCII characters
/// in `kept` stay. Any thread may call it.
std::string printable(std::string_view text, std::string_view kept = {});

}  // namespace imgcache
