#include "correlation/magnitudes.hpp"

#include "common/highest.cuh"
#include "core/moments.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

struct MagnitudeFinder {
  explicit MagnitudeFinder(const Measured& images)
      : data(images.data),
        size(images.shape.size()),
        stride(stored_shape(images.shape, images.domain).size()),
        width(images.shape.nx),
        fourier(images.domain == Domain::fourier) {}

  const float* data;
  std::int64_t size;
  std::int64_t stride;
  std::int64_t width;
  bool fourier;

  IMGCACHE_INLINE Magnitude from(double mean, double variance) const {
    if (!(variance > 0) || !std::isfinite(variance)) return {0, 0};
    return {std::abs(mean) / std::sqrt(variance),
            std::sqrt((mean * mean + variance) * static_cast<double>(size))};
  }

  template <class Team, class Index>
  IMGCACHE_INLINE Magnitude of_pixels(Team team, const float* pixels, std::int64_t count,
                                      const Index& index) const {
    Moments moments{pixels[0]};
    for (std::int64_t i = team.rank(); i < count; i += Team::size) moments.add(pixels[index(i)]);
    moments = team.reduce(moments, Plus());
    return from(moments.mean(), moments.variance());
  }

  template <class Team>
  IMGCACHE_INLINE Magnitude of_spectrum(Team team, const float* floats) const {
    const auto row = static_cast<int>(width / 2 + 1);
    double power = 0;
    share_sites(team, row, static_cast<int>(size / width), 1,
                [&](int x, int /*y*/, int /*z*/, std::int64_t bin) {
                  const double re = floats[2 * bin];
                  const double im = floats[2 * bin + 1];
                  if (bin > 0) power += (re * re + im * im) * (x == 0 || x == width - x ? 1 : 2);
                });
    const auto n = static_cast<double>(size);
    const Magnitude magnitude = from(floats[0] / n, team.reduce(power, Plus()) / (n * n));
    constexpr double blank_offset = 0x1p20;  // the transform of a blank image has ripples
    return magnitude.offset < blank_offset ? magnitude : Magnitude{0, 0};
  }

  template <class Team>
  IMGCACHE_PORTABLE Magnitude operator()(Team team, std::int64_t image) const {
    const float* const own = data + image * stride;
    if (fourier) return of_spectrum(team, own);
    // A sample is enough for an image that is far from the limits, and spares a pass through memory.
    constexpr int run = 8;
    constexpr int runs = 31;
    if (size > 4 * run * runs) {
      const std::int64_t gap = size / runs;
      const Magnitude sample = of_pixels(team, own, std::int64_t{run} * runs,
                                         [&](std::int64_t i) { return i / run * gap + i % run; });
      if (sample.offset <= 128 && sample.norm > 1e-12 && sample.norm < 1e12) return sample;
    }
    return of_pixels(team, own, size, [](std::int64_t i) { return i; });
  }
};

struct MeasureOne {
  MagnitudeFinder finder;
  Magnitude* to;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    const Magnitude magnitude = finder(team, image);
    if (team.rank() == 0) *to = magnitude;
  }
};

struct MeasurePairs {
  MagnitudeFinder images;
  MagnitudeFinder references;
  bool is_shared;
  Magnitude shared;
  MagnitudePair* pairs;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t index) const {
    const Magnitude image = images(team, index);
    const Magnitude reference = is_shared                        ? shared
                                : images.data == references.data ? image
                                                                 : references(team, index);
    if (team.rank() == 0) pairs[index] = {image, reference};
  }
};

struct KeepFirstLost {
  const MagnitudePair* pairs;
  std::int64_t count;
  MagnitudePair* lost;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t /*item*/) const {
    Highest first;
    for (std::int64_t i = team.rank(); i < count; i += Team::size) {
      if (pairs[i].is_lost()) first.offer(0, i);
    }
    first = team.reduce(first, Highest::Combine());
    if (team.rank() == 0 && first.index >= 0 && !lost->is_lost()) *lost = pairs[first.index];
  }
};

struct RemoveMean {
  Pixels images;
  float* to;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    const Int3 n = images.shape;
    Moments moments{images(image, 0, 0, 0)};
    share_sites(team, n.x, n.y, n.z,
                [&](int x, int y, int z, std::int64_t /*within*/) { moments.add(images(image, x, y, z)); });
    const auto mean = static_cast<float>(team.reduce(moments, Plus()).mean());
    share_sites(team, n.x, n.y, n.z, [&](int x, int y, int z, std::int64_t within) {
      to[image * n.size() + within] = images(image, x, y, z) - mean;
    });
  }
};

}  // namespace

void measure_magnitude(const Executor& executor, const Measured& images, Magnitude* to) {
  for_each_team(executor, 1, images.shape.size(), MeasureOne{MagnitudeFinder(images), to});
}

void find_lost_map(const Executor& executor, const Measured& images, const Measured& references,
                   std::optional<Magnitude> shared, MagnitudePair* pairs, MagnitudePair* lost) {
  const MeasurePairs body{MagnitudeFinder(images), MagnitudeFinder(references), shared.has_value(),
                          shared.value_or(Magnitude{}), pairs};
  for_each_team<128>(executor, images.count, 512, body);
  for_each_team<512>(executor, 1, images.count, KeepFirstLost{pairs, images.count, lost});
}

void remove_means(const Executor& executor, const Pixels& images, std::int64_t count, float* to) {
  for_each_team<512>(executor, count, 2 * images.shape.size(), RemoveMean{images, to});
}

}  // namespace imgcache::detail
