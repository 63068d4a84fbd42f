#include "ctf/ring_profile.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ctf/normal_equations.hpp"

namespace imgcache::detail {
namespace {

/// The ring before the power falls for good, and faster than any microscope makes it.
int cut_off_ring(const std::vector<PolarRing>& rings) {
  constexpr float fall = 3;  // of the logarithm, within a tenth of the radius
  const auto count = static_cast<int>(rings.size());
  std::vector<float> highest_beyond(count + 1, std::numeric_limits<float>::lowest());
  for (int i = count - 1; i >= 0; --i)
    highest_beyond[i] =
        rings[i].count > 0 ? std::max(rings[i].level, highest_beyond[i + 1]) : highest_beyond[i + 1];
  // The last rings may all lie in a zero of the CTF.
  for (int i = count / 8; i < count * 19 / 20; ++i) {
    if (highest_beyond[i] < highest_beyond[i * 9 / 10] - fall) return i * 9 / 10;
  }
  return count;
}

/// Empties the rings that stand far above the line through the band's flanks, whose scatter has the Thon
/// rings in it. They would bend the background, and take the weight of all the rings near them.
void empty_ice_rings(RingProfile& profile, IceBand ice) {
  constexpr double outstanding = 4;  // times the scatter
  const double width = ice.to - ice.from;
  const IceBand flanks{ice.from - width, ice.to + width};
  const auto frequency = [](const PolarRing& ring) { return std::sqrt(double{ring.square}); };
  NormalEquations equations(2);
  double count = 0, squares = 0;
  for (const PolarRing& ring : profile.rings) {
    if (ring.count == 0 || !flanks.holds(frequency(ring)) || ice.holds(frequency(ring))) continue;
    const double place = frequency(ring) - ice.from;
    count += 1;
    squares += double{ring.level} * ring.level;
    equations.matrix(1, 0) += place;
    equations.matrix(1, 1) += place * place;
    equations.right(0) += ring.level;
    equations.right(1) += place * ring.level;
  }
  if (count < 8) return;
  equations.matrix(0, 0) = count;
  const std::vector<double> line = NormalEquations(equations).solve();
  const double scatter =
      std::sqrt(std::max(squares - line[0] * equations.right(0) - line[1] * equations.right(1), 0.0) / count);

  const std::vector<PolarRing> rings = profile.rings;
  const auto exceeds = [&](std::ptrdiff_t i, double scatters) {
    return i >= 0 && i < std::ssize(rings) && ice.holds(frequency(rings[i])) &&
           rings[i].level > line[0] + line[1] * (frequency(rings[i]) - ice.from) + scatters * scatter;
  };
  for (std::ptrdiff_t peak = 0; peak < std::ssize(rings); ++peak) {
    if (!exceeds(peak, outstanding)) continue;
    profile.rings[peak] = {};
    for (const int way : {-1, 1}) {
      for (auto foot = peak + way; exceeds(foot, 1) && !exceeds(foot, outstanding); foot += way)
        profile.rings[foot] = {};
    }
  }
}

}  // namespace

RingProfile ring_profile(const std::vector<PolarRing>& measured, double ring_width, double frequency_step,
                         IceBand ice) {
  constexpr int reach = 16;
  constexpr float least_noise = 1e-6F;
  RingProfile profile{measured, ring_width, std::max(ring_width, frequency_step)};
  const int end = cut_off_ring(measured);
  std::fill(profile.rings.begin() + end, profile.rings.end(), PolarRing());
  for (int i = 0; i < end; ++i) {
    float sum = 0, count = 0;
    for (int near = std::max(i - reach, 0); near < std::min(i + reach + 1, end); ++near) {
      sum += measured[near].noise;
      count += measured[near].noise > 0 ? 1 : 0;
    }
    profile.rings[i].noise = std::max(sum / std::max(count, 1.0F), least_noise);
  }
  // By chance the noise is 1, or more at all frequencies alike where they are not independent.
  float least = std::numeric_limits<float>::max() / 2;
  for (const PolarRing& ring : profile.rings) {
    if (ring.count > 0) least = std::min(least, ring.noise);
  }
  profile.most_random_noise = 1.5F * std::max(least, 0.9F);
  empty_ice_rings(profile, ice);
  return profile;
}

}  // namespace imgcache::detail
