#pragma once

#include <imgcache/image/context.hpp>
#include <string>
#include <vector>

#include "particles/treatment.hpp"

namespace imgcache::detail {

/// The references in the particles' box and at their pixel size. Adds a note if that took anything.
Stack fit_references(Context& context, const Stack& references, const Treatment& particles,
                     std::vector<std::string>& notes);

}  // namespace imgcache::detail
