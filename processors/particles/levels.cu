#include "particles/levels.hpp"

#include "common/batches.hpp"
#include "common/turns.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

struct Survey {
  float sum = 0;
  float weight = 0;
  float area = 0;
  float reach = 0;  ///< the farthest from the pivot within the mask

  IMGCACHE_PORTABLE Survey operator+(const Survey& other) const {
    return {sum + other.sum, weight + other.weight, area + other.area, std::max(reach, other.reach)};
  }
};

struct FindLevel {
  const float* images;
  Int3 shape;
  Mask mask;
  Zero zero;
  Level* levels;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    const float* const pixels = images + image * shape.size();
    const Int3 centre{shape.x / 2, shape.y / 2};
    const float pivot = pixels[centre.y * shape.x + centre.x];

    Survey survey;
    share_sites(team, shape.x, shape.y, 1, [&](int x, int y, int /*z*/, std::int64_t within) {
      const auto u = static_cast<float>(x - centre.x);
      const auto v = static_cast<float>(y - centre.y);
      const float inside = mask(u, v);
      const float weight = zero == Zero::inside ? inside : mask.rim(u, v);
      const float value = pixels[within] - pivot;
      survey = survey + Survey{weight * value, weight, inside, inside > 0 ? std::abs(value) : 0.0F};
    });
    survey = team.reduce(survey, Plus());
    const float mean = survey.weight > 0 ? survey.sum / survey.weight : survey.sum;

    // In units of the reach, so that the squares stay within a float's range.
    const float unit = 1 / std::max(survey.reach, std::abs(mean));
    float squares = 0;
    share_sites(team, shape.x, shape.y, 1, [&](int x, int y, int /*z*/, std::int64_t within) {
      const float inside = mask(static_cast<float>(x - centre.x), static_cast<float>(y - centre.y));
      const float value = inside > 0 ? (pixels[within] - pivot - mean) * unit : 0.0F;
      squares += inside * value * value;
    });
    const float scale = unit * std::sqrt(survey.area / team.reduce(squares, Plus()));

    const bool blank = survey.reach == 0 || !std::isfinite(scale);
    const Status status = !std::isfinite(mean) ? Status::not_finite : blank ? Status::blank : Status::ok;
    if (team.rank() == 0) levels[image] = {status, pivot, mean, scale};
  }
};

struct Isolate {
  const float* images;
  Int3 from;
  Int3 shape;
  const Level* levels;
  Isolation how;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int u = how.centre_first ? signed_index(site.x, shape.x) : site.x - shape.x / 2;
    const int v = how.centre_first ? signed_index(site.y, shape.y) : site.y - shape.y / 2;
    const int x = u + from.x / 2;
    const int y = v + from.y / 2;
    const float inside = how.mask(static_cast<float>(u), static_cast<float>(v));
    const float weight = how.keeps == Isolation::Keeps::inside    ? inside
                         : how.keeps == Isolation::Keeps::outside ? 1 - inside
                                                                  : 1.0F;
    to[site.flat] = from.contains(x, y, 0) && weight > 0
                        ? levels[site.image].normalised(images[(site.image * from.y + y) * from.x + x]) *
                              weight * how.factor
                        : 0.0F;
  }
};

}  // namespace

void find_levels(const Executor& executor, const Pixels& images, std::int64_t count, Mask mask, Zero zero,
                 Level* levels) {
  const std::int64_t size = images.shape.size();
  in_slices(executor, count, 20 * size, [&](std::int64_t first, std::int64_t some) {
    for_each_team(executor, some, 4 * size,
                  FindLevel{images.data + first * size, images.shape, mask, zero, levels + first});
  });
}

void isolate(const Executor& executor, const Pixels& images, std::int64_t count, const Level* levels,
             const Isolation& isolation, float* to) {
  const std::int64_t size = isolation.shape.size();
  in_slices(executor, count, 10 * size, [&](std::int64_t first, std::int64_t some) {
    for_each(executor, isolation.shape, some,
             Isolate{images.data + first * images.shape.size(), images.shape, to_int3(isolation.shape),
                     levels + first, isolation, to + first * size});
  });
}

}  // namespace imgcache::detail
