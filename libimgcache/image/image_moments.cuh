#pragma once

#include "device/launch.cuh"
#include "image/image_moments.hpp"

namespace imgcache::detail {

/// For for_each_team(). All segments of an image have its first pixel as their pivot.
template <class Region, class Keep>
struct SegmentMoments {
  const float* images;
  std::int64_t size;
  int nx;
  int ny;
  int segments;
  Region includes;
  Keep keep;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item) const {
    const int index = static_cast<int>(item) / segments;
    const float* const image = images + index * size;
    const std::int64_t start = (item - index * segments) * ImageMoments::segment_pixels;
    const auto count = static_cast<int>(std::min(std::int64_t{ImageMoments::segment_pixels}, size - start));
    const PixelWalk walk(nx, ny, Team::size);
    PixelPosition at = walk.start(start + team.rank());
    Moments moments{image[0]};
    int included = 0;
    const auto add = [&](float value) {
      // Another counts as the pivot, which adds nothing. That is quicker than a weight.
      const bool counts = includes(at);
      moments.add(counts ? value : value * 0 + moments.pivot);
      included += static_cast<int>(counts);
    };
    // Many loads at once, to hide the memory's delay.
    constexpr int run = 16;
    const float* next = image + start + team.rank();
    int left = count - team.rank();
    for (; left > (run - 1) * Team::size; left -= run * Team::size, next += run * Team::size) {
      float values[run];
      IMGCACHE_UNROLL
      for (int i = 0; i < run; ++i) values[i] = next[i * Team::size];
      IMGCACHE_UNROLL
      for (int i = 0; i < run; ++i, walk.advance(at)) add(values[i]);
    }
    if (left > 0) {
      float values[run];
      IMGCACHE_UNROLL
      for (int i = 0; i < run; ++i) values[i] = i * Team::size < left ? next[i * Team::size] : 0;
      IMGCACHE_UNROLL
      for (int i = 0; i < run; ++i, walk.advance(at)) {
        if (i * Team::size < left) add(values[i]);
      }
    }
    moments.weight = included;
    moments = team.reduce(moments, Plus());
    if (team.rank() == 0) keep(item, moments);
  }
};

/// Calls `keep(segment, its moments)`.
template <class Region, class Keep>
void measure_segments(const Executor& executor, const float* images, Shape shape, std::int64_t count,
                      const Region& includes, const Keep& keep) {
  const std::int64_t segments = divide_up(shape.size(), ImageMoments::segment_pixels);
  const SegmentMoments<Region, Keep> body{images,
                                          shape.size(),
                                          static_cast<int>(shape.nx),
                                          static_cast<int>(shape.ny),
                                          static_cast<int>(segments),
                                          includes,
                                          keep};
  // A small team, whose last sum is little beside each member's own.
  for_each_team<64>(executor, count * segments, std::min(shape.size(), ImageMoments::segment_pixels), body);
}

struct KeepMoments {
  Moments* to;

  IMGCACHE_INLINE void operator()(std::int64_t segment, const Moments& moments) const {
    to[segment] = moments;
  }
};

template <class Region>
const Moments* ImageMoments::find(const float* images, const Region& includes) const {
  measure_segments(step_.executor(), images, shape_, count_, includes, KeepMoments{of_segments()});
  return add_segments();
}

}  // namespace imgcache::detail
