#pragma once

#include "search/patches.hpp"

namespace imgcache::detail {

/// The picks that the leads give, in no order: the peaks that reach the plan's least on the exact grid, each
/// refined and scored. `passed_over` gets the scores of the others.
std::vector<Pick> follow_up(const SearchInputs& inputs, std::string_view symmetry,
                            std::span<const Lead> leads, double min_distance,
                            std::vector<float>& passed_over);

}  // namespace imgcache::detail
