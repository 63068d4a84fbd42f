#pragma once

#include "common/operand.hpp"
#include "device/launch.cuh"
#include "footprint/polar.hpp"

namespace imgcache::detail {

template <class Reader>
struct Unwrap {
  Reader images;
  const Complex* directions;
  float first_radius;
  bool weighted;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const float radius = first_radius + static_cast<float>(site.y);
    const Complex point = directions[site.x] * radius;
    to[site.flat] = bilinear(images, site.image, point.re, point.im) * (weighted ? radius : 1.0F);
  }
};

/// `directions` is scratch for one number an angle.
template <class Reader>
void unwrap_images(const Executor& executor, const Reader& images, std::int64_t count, const PolarGrid& grid,
                   Complex* directions, float* to) {
  fill_phases(executor, directions, grid.shape.nx, 1, 1, grid.steps_per_turn);
  for_each(executor, grid.shape, count,
           Unwrap<Reader>{images, directions, static_cast<float>(grid.first_radius), grid.weighted, to});
}

}  // namespace imgcache::detail
