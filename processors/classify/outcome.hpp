#pragma once

#include <imgcache/processors/classify.hpp>

#include "classify/learner.hpp"

namespace imgcache::detail {

/// The result of a round, for its own particles, once the learner has had its last iteration. Any classes
/// that the learner has beyond `classes` are merged.
Classification outcome_of(Context& context, const Cohort& cohort, const Preprocessor& preprocessor,
                          const DiscGrid& grid, Learner& learner, std::int64_t classes, double max_shift);

}  // namespace imgcache::detail
