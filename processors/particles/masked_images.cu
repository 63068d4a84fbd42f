#include "particles/masked_images.hpp"

#include "common/turns.hpp"
#include "device/launch.cuh"
#include "image/batches.hpp"

namespace imgcache::detail {
namespace {

struct FindLevels {
  const float* images;
  Int3 shape;
  Mask mask;
  Zero zero;
  Levels* levels;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    const float* const pixels = images + image * shape.size();
    const Int3 centre{shape.x / 2, shape.y / 2};
    Moments inside{pixels[centre.y * shape.x + centre.x]};
    Moments rim = inside;
    share_sites(team, shape.x, shape.y, 1, [&](int x, int y, int /*z*/, std::int64_t within) {
      const auto u = static_cast<float>(x - centre.x);
      const auto v = static_cast<float>(y - centre.y);
      inside.add(pixels[within], mask(u, v));
      if (zero == Zero::rim) rim.add(pixels[within], mask.rim(u, v));
    });
    inside = team.reduce(inside, Plus());
    const double mean = zero == Zero::rim ? team.reduce(rim, Plus()).mean() : inside.mean();
    if (team.rank() == 0) levels[image] = levels_of(inside, mean, inside.weight);
  }
};

struct WriteMasked {
  const float* images;
  Int3 from;
  Int3 shape;
  const Levels* levels;
  Masking how;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int u = how.centre_first ? signed_index(site.x, shape.x) : site.x - shape.x / 2;
    const int v = how.centre_first ? signed_index(site.y, shape.y) : site.y - shape.y / 2;
    const int x = u + from.x / 2;
    const int y = v + from.y / 2;
    const float inside = how.mask(static_cast<float>(u), static_cast<float>(v));
    const float weight = how.keeps == Masking::Keeps::inside    ? inside
                         : how.keeps == Masking::Keeps::outside ? 1 - inside
                                                                : 1.0F;
    to[site.flat] = from.contains(x, y, 0) && weight > 0
                        ? levels[site.image].normalised(images[(site.image * from.y + y) * from.x + x]) *
                              weight * how.factor
                        : 0.0F;
  }
};

}  // namespace

void find_levels(const Executor& executor, const Pixels& images, std::int64_t count, Mask mask, Zero zero,
                 Levels* levels) {
  const std::int64_t size = images.shape.size();
  in_slices(executor, count, 20 * size, [&](std::int64_t first, std::int64_t some) {
    for_each_team(executor, some, 4 * size,
                  FindLevels{images.data + first * size, images.shape, mask, zero, levels + first});
  });
}

void write_masked(const Executor& executor, const Pixels& images, std::int64_t count, const Levels* levels,
                  const Masking& masking, float* to) {
  const std::int64_t size = masking.shape.size();
  in_slices(executor, count, 10 * size, [&](std::int64_t first, std::int64_t some) {
    for_each(executor, masking.shape, some,
             WriteMasked{images.data + first * images.shape.size(), images.shape, to_int3(masking.shape),
                         levels + first, masking, to + first * size});
  });
}

}  // namespace imgcache::detail
