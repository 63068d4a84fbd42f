#include "correlation/normalise.hpp"

#include <limits>

#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

struct Survey {
  double sum = 0;
  double weight = 0;
  float minimum = infinity;
  float maximum = -infinity;

  IMGCACHE_PORTABLE Survey operator+(const Survey& other) const {
    return {sum + other.sum, weight + other.weight, std::min(minimum, other.minimum),
            std::max(maximum, other.maximum)};
  }
};

/// Sums are doubles, so that neither a large mean nor an extreme scale costs digits.
struct Normalise {
  Pixels images;
  Int3 corner;
  Int3 shape;

  float* to;
  Best* best;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    const auto inside = [&](int x, int y, int z) {
      return images.shape.contains(x + corner.x, y + corner.y, z + corner.z);
    };
    const auto pixel = [&](int x, int y, int z) {
      return images(image, x + corner.x, y + corner.y, z + corner.z);
    };

    Survey survey;
    share_sites(team, shape.x, shape.y, shape.z, [&](int x, int y, int z, std::int64_t /*within*/) {
      if (!inside(x, y, z)) return;
      const float value = pixel(x, y, z);

      survey = survey + Survey{value, 1, value, value};
    });
    survey = team.reduce(survey, Plus());
    const double baseline = survey.sum / survey.weight;
    const auto centred = [&](int x, int y, int z) {
      return inside(x, y, z) ? pixel(x, y, z) - baseline : 0.0;
    };

    double squares = 0;
    share_sites(team, shape.x, shape.y, shape.z, [&](int x, int y, int z, std::int64_t /*within*/) {
      const double value = centred(x, y, z);
      squares += value * value;
    });
    squares = team.reduce(squares, Plus());

    const bool blank = survey.minimum == survey.maximum || squares == 0;
    const Status status = !std::isfinite(baseline) ? Status::not_finite : blank ? Status::blank : Status::ok;
    const double factor = 1 / std::sqrt(squares * static_cast<double>(shape.size()));
    share_sites(team, shape.x, shape.y, shape.z, [&](int x, int y, int z, std::int64_t within) {
      to[image * shape.size() + within] =
          status == Status::ok ? static_cast<float>(centred(x, y, z) * factor) : 0.0F;
    });
    if (team.rank() == 0) best[image] = {status, -1, {0, 0, 0, -infinity}};
  }
};

}  // namespace

void normalise(const Executor& executor, const Pixels& images, std::int64_t count, Shape shape, float* to,
               Best* best) {
  const Int3 corner = centred_corner({images.shape.x, images.shape.y, images.shape.z}, shape);
  for_each_team<512>(executor, count, 3 * shape.size(), Normalise{images, corner, to_int3(shape), to, best});
}

}  // namespace imgcache::detail
