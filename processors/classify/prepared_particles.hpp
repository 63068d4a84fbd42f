#pragma once

#include <functional>
#include <imgcache/image/context.hpp>
#include <imgcache/processors/status.hpp>
#include <vector>

#include "particles/preprocessor.hpp"

namespace imgcache::detail {

/// All that classification keeps of its particles: the low frequencies of each, centred on its known offset
/// and normalised, in float16. The cache evicts them after the pixels that they were made from.
struct PreparedParticles {
  Shape box;
  Shape kept;     ///< the box whose spectrum has just those frequencies
  Stack spectra;  ///< as real images, with phases measured from the centre pixel
  std::vector<ParticleTerms> terms;
  std::vector<Status> statuses;

  std::int64_t size() const { return spectra.size(); }

  /// Those at these positions.
  PreparedParticles some(Context& context, const std::vector<std::int64_t>& positions) const;
  /// Calls `use(images, position of the first)` for batches of the first `count`, as centred images in their
  /// box.
  void restore(Context& context, std::int64_t count,
               const std::function<void(const Stack&, std::int64_t)>& use) const;
};

/// Reads each particle once. Chunks end where `first` plus a position is a multiple of `run`, so that a run
/// of particles can be fetched without others. `highest` is in cycles a pixel.
PreparedParticles prepare_particles(Context& context, const Stack& particles,
                                    const Preprocessor& preprocessor, std::vector<ParticleTerms> terms,
                                    double highest, std::int64_t first, std::int64_t run);

}  // namespace imgcache::detail
