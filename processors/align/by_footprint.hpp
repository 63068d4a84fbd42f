#pragma once

#include <memory>

#include "correlation/search.hpp"

namespace imgcache::detail {

/// Its Best has the pose's angle and mirror, and the particle's offset from the box centre as the shift.
std::unique_ptr<Comparison> compare_by_footprint(Context& context, Shape shape, std::int64_t max_shift,
                                                 bool mirror);

}  // namespace imgcache::detail
