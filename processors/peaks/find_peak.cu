#include <imgcache/processors/peaks.hpp>

#include "image/batches.hpp"
#include "image/require.hpp"
#include "peaks/climb.cuh"

namespace imgcache {
namespace detail {
namespace {

struct ClimbMap {
  Rolled maps;  ///< rolled so that the zero shift is the first pixel
  Bounds bounds;
  Maximum* maxima;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t map) const {
    const Maximum found = maxima[map];
    if (!std::isfinite(found.value) || !(found.height > 0)) return;
    // In units of the peak's height, from its top, so that neither a map's scale nor its offset costs digits.
    const float unit = std::max(found.height, 1e-37F);
    const float scale = 1 / unit;
    Maximum maximum = found;
    maximum.rounding *= scale;
    maximum.height *= scale;
    maximum.curvature *= scale;
    const auto read = [&](int x, int y, int z) {
      return std::array{(maps(map, x, y, z) - found.value) * scale};
    };

    const Vector pixel{std::rint(maximum.dx), std::rint(maximum.dy), std::rint(maximum.dz)};
    const auto nearby = [&](int dx, int dy, int dz) {
      const auto index = [](float shift, int by, int length) {
        return wrap((static_cast<int>(shift) + by) % length, length);
      };
      const Int3 n = maps.shape;
      return read(index(pixel[0], dx, n.x), index(pixel[1], dy, n.y), index(pixel[2], dz, n.z))[0];
    };
    const Local paraboloid = differences(nearby);
    // Such a map is not periodic, and needs no interpolation.
    const bool is_paraboloid = misfit(team, nearby, paraboloid) < 1e-4F * maximum.curvature;
    const PeakBand band = PeakBand::of(maximum);
    const auto surface = [&](const Vector& shift) {
      return is_paraboloid ? paraboloid.moved(pixel, shift)
                           : interpolate<1>(team, read, maps.shape, band, shift)[0];
    };
    const Vector top = climb_highest(surface, maximum, maps.shape, bounds).shift;
    if (team.rank() == 0) maxima[map] = {top[0], top[1], top[2], found.value};
  }

  template <class Nearby>
  static IMGCACHE_INLINE Local differences(const Nearby& nearby) {
    Local local{nearby(0, 0, 0)};
    IMGCACHE_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const auto at = [&](int own, int next, int last) {
        return axis == 0   ? nearby(own, next, last)
               : axis == 1 ? nearby(last, own, next)
                           : nearby(next, last, own);
      };
      local.slope[axis] = (at(1, 0, 0) - at(-1, 0, 0)) / 2;
      local.bend[axis] = at(1, 0, 0) + at(-1, 0, 0) - 2 * local.value;
      local.twist[axis] = ((at(0, 1, 1) - at(0, 1, -1)) - (at(0, -1, 1) - at(0, -1, -1))) / 4;
    }
    return local;
  }

  /// The mean error within two pixels.
  template <class Team, class Nearby>
  IMGCACHE_INLINE float misfit(Team team, const Nearby& nearby, const Local& paraboloid) const {
    const Int3 reach{maps.shape.x > 1 ? 2 : 0, maps.shape.y > 1 ? 2 : 0, maps.shape.z > 1 ? 2 : 0};
    const Int3 extent{2 * reach.x + 1, 2 * reach.y + 1, 2 * reach.z + 1};
    float sum = 0;
    share_sites(team, extent.x, extent.y, extent.z, [&](int x, int y, int z, std::int64_t /*within*/) {
      const Int3 by{x - reach.x, y - reach.y, z - reach.z};
      const Vector to{static_cast<float>(by.x), static_cast<float>(by.y), static_cast<float>(by.z)};
      sum += std::abs(nearby(by.x, by.y, by.z) - paraboloid.moved({}, to).value);
    });
    return team.reduce(sum, Plus()) / static_cast<float>(extent.size());
  }
};

}  // namespace
}  // namespace detail

using namespace detail;

std::vector<Peak> find_peak(Context& context, const Stack& maps, const PeakOptions& options) {
  require_real("find_peak", maps);
  require_shift_limit("find_peak", options.max_shift);
  const Shape shape = maps.shape();
  const Int3 origin = options.centred ? centre_of(shape) : Int3{};
  std::vector<Peak> peaks;
  for_each_batch(context, maps, nullptr, maps.size(), [&](const Batch& batch) {
    const std::int64_t count = batch.images.count;
    Step step(context);
    const auto values = step.read(batch.images);
    const auto maxima = step.scratch<Maximum>(count);
    step.begin();
    find_maxima(step.executor(), values.get(), shape, count, {options.max_shift, origin, -INFINITY},
                maxima.get());
    for_each_team<64>(step.executor(), count, 4096,
                      ClimbMap{{{values.get(), to_int3(shape)}, {-origin.x, -origin.y, -origin.z}},
                               Bounds::within(shape, options.max_shift),
                               maxima.get()});
    for (const Maximum& top : step.download(maxima.get(), count))
      peaks.push_back({top.dx, top.dy, top.dz, top.value});
  });
  return peaks;
}

Peak find_peak(Context& context, const Image& map, const PeakOptions& options) {
  return find_peak(context, Stack(map), options).front();
}

}  // namespace imgcache
