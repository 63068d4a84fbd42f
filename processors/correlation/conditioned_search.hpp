#pragma once

#include <imgcache/processors/peaks.hpp>
#include <span>

#include "correlation/search.hpp"

namespace imgcache::detail {

/// The search of ccf_peaks() for any options. Unless `scores` is empty, it has a row for each image, and gets
/// the score of each pair that has one.
std::vector<Match> conditioned_search(Context& context, const Stack& images, const Stack& references,
                                      const MatchOptions& options, std::span<float> scores = {});

}  // namespace imgcache::detail
