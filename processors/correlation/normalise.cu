#include "correlation/normalise.hpp"

#include <limits>

#include "correlation/pixel_sums.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

/// Sums are doubles, so that neither a large mean nor an extreme scale costs digits.
struct Normalise {
  Pixels images;
  Int3 corner;
  Int3 shape;
  std::int64_t overlap;  ///< the pixels that the image and the clip share
  float* to;
  Best* best;

  /// Calls `use(within, pixel)` for the clip's pixels, and `skip(within)` for those beyond the image.
  template <class Team, class Use, class Skip>
  IMGCACHE_INLINE void visit(Team team, std::int64_t image, const Use& use, const Skip& skip) const {
    const std::int64_t size = shape.size();
    if (images.data == nullptr || overlap != size || overlap != images.shape.size()) {
      return share_sites(team, shape.x, shape.y, shape.z, [&](int x, int y, int z, std::int64_t within) {
        const Int3 at{x + corner.x, y + corner.y, z + corner.z};
        images.shape.contains(at.x, at.y, at.z) ? use(within, images(image, at.x, at.y, at.z)) : skip(within);
      });
    }
    // Several loads at once, as a team has an image to itself and must hide the memory's delay alone.
    constexpr int run = 8;
    const float* const pixels = images.data + image * size;
    for (std::int64_t first = team.rank(); first < size; first += run * Team::size) {
      float values[run];
      IMGCACHE_UNROLL
      for (int i = 0; i < run; ++i) values[i] = pixels[std::min(first + i * Team::size, size - 1)];
      IMGCACHE_UNROLL
      for (int i = 0; i < run; ++i) {
        if (first + i * Team::size < size) use(first + i * Team::size, values[i]);
      }
    }
  }

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    const double pivot = images(image, images.shape.x / 2, images.shape.y / 2, images.shape.z / 2);
    PixelSums survey;
    visit(
        team, image,
        [&](std::int64_t /*within*/, float pixel) {
          survey = survey + PixelSums{pixel - pivot, (pixel - pivot) * (pixel - pivot)};
        },
        [](std::int64_t /*within*/) {});
    survey = team.reduce(survey, Plus());
    const double offset = survey.sum / static_cast<double>(overlap);
    const double mean = pivot + offset;
    const double squares = survey.squares - offset * survey.sum;
    const Status status = !std::isfinite(mean) ? Status::not_finite
                          : squares > 0        ? Status::ok
                                               : Status::blank;
    const double factor = 1 / std::sqrt(squares * static_cast<double>(shape.size()));
    float* const own = to + image * shape.size();
    visit(
        team, image,
        [&](std::int64_t within, float pixel) {
          own[within] = status == Status::ok ? static_cast<float>((pixel - mean) * factor) : 0.0F;
        },
        [&](std::int64_t within) { own[within] = 0; });
    if (team.rank() == 0) best[image] = {status, -1, {0, 0, 0, -infinity}};
  }
};

}  // namespace

void normalise(const Executor& executor, const Pixels& images, std::int64_t count, Shape shape, float* to,
               Best* best) {
  const Int3 corner = centred_corner({images.shape.x, images.shape.y, images.shape.z}, shape);
  const Int3 n = to_int3(shape);
  for_each_team<512>(executor, count, 3 * shape.size(),
                     Normalise{images, corner, n,
                               std::int64_t{std::min(n.x, images.shape.x)} * std::min(n.y, images.shape.y) *
                                   std::min(n.z, images.shape.z),
                               to, best});
}

}  // namespace imgcache::detail
