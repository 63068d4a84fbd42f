#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace imgcache::jobs {

/// With \xNN for what does not show, and for the `special` characters.
std::string spelt_out(std::string_view text, std::string_view special = {});

/// The words as bash would take them.
std::string shell_words(const std::vector<std::string>& words);

}  // namespace imgcache::jobs
