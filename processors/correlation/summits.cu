#include "correlation/summits.hpp"

#include <imgcache/processors/peaks.hpp>

#include "common/batches.hpp"
#include "common/require.hpp"
#include "common/vertex.hpp"
#include "core/checks.hpp"
#include "correlation/highest.cuh"
#include "device/launch.cuh"

namespace imgcache {
namespace detail {
namespace {

struct FindSummit {
  Rolled maps;  ///< rolled so that the window starts at the first pixel
  Int3 lowest;  ///< that pixel's shift
  Int3 extent;
  float limit;
  Summit* summits;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t map) const {
    Highest best;
    share_sites(team, extent.x, extent.y, extent.z,
                [&](int x, int y, int z, std::int64_t within) { best.offer(maps(map, x, y, z), within); });
    best = team.reduce(best, Highest::Combine());
    if (team.rank() == 0) summits[map] = best.index < 0 ? Summit{0, 0, 0, NAN} : refine(map, best);
  }

  IMGCACHE_PORTABLE Summit refine(std::int64_t map, Highest best) const {
    const auto x = static_cast<int>(best.index % extent.x);
    const auto y = static_cast<int>(best.index / extent.x % extent.y);
    const auto z = static_cast<int>(best.index / extent.x / extent.y);
    const Int3 n = maps.shape;
    const auto at = [&](int dx, int dy, int dz) {
      return maps(map, wrap(x + dx, n.x), wrap(y + dy, n.y), wrap(z + dz, n.z));
    };
    const auto along = [&](int shift, int dx, int dy, int dz) {
      const float refined = static_cast<float>(shift) + vertex(at(-dx, -dy, -dz), best.value, at(dx, dy, dz));
      return std::min(std::max(refined, -limit), limit);
    };
    return {along(lowest.x + x, 1, 0, 0), along(lowest.y + y, 0, 1, 0), along(lowest.z + z, 0, 0, 1),
            best.value};
  }
};

}  // namespace

void find_summits(const Executor& executor, const float* maps, Shape shape, std::int64_t count,
                  const Window& window, Summit* summits) {
  const auto limit = static_cast<int>(std::min(window.max_shift.value_or(longest_axis), longest_axis));
  const Int3 n = to_int3(shape);
  const auto lowest = [&](int length) { return -std::min(limit, length / 2); };
  const auto extent = [&](int length) { return std::min(limit, (length - 1) / 2) - lowest(length) + 1; };
  const Int3 low{lowest(n.x), lowest(n.y), lowest(n.z)};
  const Int3 roll{-low.x - window.origin.x, -low.y - window.origin.y, -low.z - window.origin.z};
  const FindSummit body{
      {{maps, n}, roll}, low, {extent(n.x), extent(n.y), extent(n.z)}, static_cast<float>(limit), summits};
  if (body.extent.size() <= 512) {
    for_each_team<32>(executor, count, body.extent.size(), body);
  } else if (body.extent.size() <= 8192) {
    for_each_team<128>(executor, count, body.extent.size(), body);
  } else {
    for_each_team<512>(executor, count, body.extent.size(), body);
  }
}

}  // namespace detail

std::vector<Peak> find_peak(Context& context, const Stack& maps, const PeakOptions& options) {
  using namespace detail;
  require_real("find_peak", maps);
  require_shift_limit("find_peak", options.max_shift);
  const Window window{options.max_shift, options.centred ? centre_of(maps.shape()) : Int3{}};
  std::vector<Peak> peaks;
  for_each_batch(context, maps, nullptr, maps.size(), [&](const Batch& batch) {
    const std::int64_t count = batch.images.count;
    Step step(context);
    const auto values = step.read(batch.images);
    const auto summits = step.scratch<Summit>(count);
    step.begin();
    find_summits(step.executor(), values.get(), maps.shape(), count, window, summits.get());
    for (const Summit& top : step.download(summits.get(), count))
      peaks.push_back({top.dx, top.dy, top.dz, top.value});
  });
  return peaks;
}

Peak find_peak(Context& context, const Image& map, const PeakOptions& options) {
  return find_peak(context, Stack(map), options).front();
}

}  // namespace imgcache
