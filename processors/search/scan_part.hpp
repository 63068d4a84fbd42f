#pragma once

#include "search/search_plan.hpp"

namespace imgcache::detail {

/// The best of `count` of the screen's trials, all at one defocus, at each of its pixels.
SearchTally scan_part(const SearchInputs& inputs, std::int64_t first, std::int64_t count);

}  // namespace imgcache::detail
