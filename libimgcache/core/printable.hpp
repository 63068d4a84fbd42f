#pragma once

#include <string>
#include <string_view>

namespace imgcache::detail {

/// Text that a terminal only shows. Control characters, those that reorder text, and bytes that are no UTF-8
/// become such as \x1b and \u202e. The ASCII characters in `kept` stay.
std::string printable(std::string_view text, std::string_view kept = {});

}  // namespace imgcache::detail
