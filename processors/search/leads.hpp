#pragma once

#include "search/patches.hpp"

namespace imgcache::detail {

/// The pixels of a whole tally that may belong to a pick, in their order. `passed_over` gets the best score
/// of each neighbourhood that has none.
std::vector<Lead> find_leads(const SearchTally& tally, const WhitenedImage& image, const MapSearchPlan& plan,
                             double diameter, double min_distance, std::vector<float>& passed_over);

}  // namespace imgcache::detail
