#pragma once

#include <cstdint>
#include <imgcache/core/alignment.hpp>
#include <span>
#include <vector>

#include "classes/listed_particles.hpp"

namespace imgcache::jobs {

/// Of `positions` that are one image, or whose refined centres in one micrograph are nearer than `distance`
/// pixels, keeps that of the highest score. The result is in order.
std::vector<std::int64_t> without_duplicates(std::vector<std::int64_t> positions,
                                             std::span<const ListedParticle> particles,
                                             std::span<const Alignment> poses, double distance);

}  // namespace imgcache::jobs
