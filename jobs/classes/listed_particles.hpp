#pragma once

#include <cstdint>
#include <vector>

#include "run/input.hpp"

namespace imgcache::jobs {

/// Where a particle is from, as far as its list tells. Files and micrographs are numbered as they come.
struct ListedParticle {
  std::int32_t file = 0;
  std::int32_t group = 1;   ///< from 1. As in RELION, one for each group name or else for each micrograph.
  std::int64_t number = 0;  ///< in the file
  std::int32_t micrograph = -1;  ///< -1 unless it is a single particle with coordinates there
  float x = 0;                   ///< of its box's centre, in the particle's own pixels
  float y = 0;
};

/// One for each of the input's images.
std::vector<ListedParticle> list_particles(const Input& particles);

}  // namespace imgcache::jobs
