#pragma once

#include <span>
#include <vector>

#include "classify/disc_grid.hpp"
#include "classify/prepared_particles.hpp"

namespace imgcache::detail {

/// Some particles on the search grid, each times its CTF and a filter. The product of such an image with a
/// reference is the part of their log likelihood that varies with the pose.
struct SearchImages {
  /// `positions` are in `particles`, and should mostly be consecutive. `gains` has the filter for each shell.
  SearchImages(Context& context, const PreparedParticles& particles, std::span<const std::int64_t> positions,
               const DiscGrid& grid, CtfMode mode, const std::vector<float>& gains);

  /// The most memory that one particle takes while they are made.
  static std::int64_t bytes_each(const PreparedParticles& particles, const DiscGrid& grid);

  Arrays arrays;
  Arrays::Array<float> pixels;
  Arrays::Array<float> weights;  ///< for each particle and shell, the mean of the CTF's square times the gain
};

}  // namespace imgcache::detail
