#pragma once

#include "search/patches.hpp"

namespace imgcache::detail {

/// How far the leads may be from their tops, and how sharp those are.
struct ClimbScales {
  AngularSteps angles;
  double shift;    ///< in fine pixels
  double defocus;  ///< angstroms
  double peak_width;
};

/// Moves each lead to the top of its peak, off any grid, and gives up those that will not reach `least`.
std::vector<Lead> climb(const SearchInputs& inputs, const RadialCurve& gain, std::span<const Lead> leads,
                        const ClimbScales& scales, double least);

}  // namespace imgcache::detail
