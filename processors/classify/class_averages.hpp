#pragma once

#include <imgcache/processors/classify.hpp>

#include "classify/learner.hpp"

namespace imgcache::detail {

/// Makes the averages, and gives each class its size, ring correlation and resolution. `poses` are those of
/// the whole cohort's prepared images, and `held_out` is what Learner::validate() gave for the same classes.
/// Unless Learner::particles_have_a_mean(), no class has a resolution.
Stack average_classes(Context& context, const Cohort& cohort, const Preprocessor& preprocessor,
                      const std::vector<Alignment>& poses, const WeightedSums& held_out, bool has_mean,
                      std::vector<ClassSummary>& classes);

/// Classification::noise. Beyond the search's shells, all of the particles' power is taken for noise.
std::vector<float> noise_by_ring(Context& context, const Cohort& cohort, const DiscGrid& grid,
                                 const std::vector<float>& of_shells);

}  // namespace imgcache::detail
