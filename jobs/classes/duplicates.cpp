#include "classes/duplicates.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/pose_algebra.hpp"
#include "pick/spacing.hpp"

namespace imgcache::jobs {

std::vector<std::int64_t> without_duplicates(std::vector<std::int64_t> positions,
                                             std::span<const ListedParticle> particles,
                                             std::span<const Alignment> poses, double distance) {
  const auto image = [&](std::int64_t i) { return std::pair(particles[i].file, particles[i].number); };
  std::ranges::sort(positions, {}, [&](std::int64_t i) { return std::tuple(image(i), -poses[i].score, i); });
  positions.erase(std::ranges::unique(positions, {}, image).begin(), positions.end());

  struct RefinedCentre {
    double x;
    double y;
    double score;
    std::int64_t position;
  };
  std::vector<std::int64_t> kept;
  std::map<std::int32_t, std::vector<RefinedCentre>> by_micrograph;
  for (const std::int64_t i : positions) {
    const ListedParticle& particle = particles[i];
    if (particle.micrograph < 0) {
      kept.push_back(i);
      continue;
    }
    const auto [x, y] = detail::origin_of(poses[i].pose);
    by_micrograph[particle.micrograph].push_back({particle.x - x, particle.y - y, poses[i].score, i});
  }
  for (const auto& [micrograph, centres] : by_micrograph) {
    for (const RefinedCentre& centre : detail::spaced(centres, distance)) kept.push_back(centre.position);
  }
  std::ranges::sort(kept);
  return kept;
}

}  // namespace imgcache::jobs
