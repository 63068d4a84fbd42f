#pragma once

#include <span>
#include <vector>

#include "align/particle_block.hpp"

namespace imgcache::detail {

/// The candidates that a particle needs for its `top` best references.
std::int64_t candidates_for(const SearchPlan& plan, std::int64_t references, std::int64_t top);

struct Refined {
  std::vector<Levels> levels;
  /// Each particle's, in no order. Their values are normalised correlations.
  std::vector<Candidate> candidates;
};

/// Takes the promising seeds to their peaks in float32, band by band, and drops those that fall behind the
/// `top` best references.
Refined refine(Context& context, const SearchPlan& plan, const Mask& mask, const ParticleBlock& particles,
               std::span<const ReferenceBlock> references, std::int64_t top);

}  // namespace imgcache::detail
