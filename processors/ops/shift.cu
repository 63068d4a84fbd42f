#include <imgcache/core/error.hpp>
#include <imgcache/processors/shift.hpp>

#include "ops/fourier_factors.cuh"
#include "ops/moved_headers.hpp"

namespace imgcache {
namespace detail {
namespace {

struct PhaseRamp {
  Shift by;

  IMGCACHE_INLINE Complex operator()(double x, double y, double z, const float* /*curve*/) const {
    return unit_turn(-(x * by.dx + y * by.dy + z * by.dz));
  }
};

PhaseRamp ramp_for(const Shift& by, Shape shape) {
  if (!std::isfinite(by.dx + by.dy + by.dz)) throw InvalidArgument("shift needs finite shifts");
  if ((shape.ny == 1 && by.dy != 0) || (shape.nz == 1 && by.dz != 0))
    throw InvalidArgument("shift cannot move images of " + to_string(shape) +
                          " along an axis that they lack");
  return {by};
}

}  // namespace
}  // namespace detail

using namespace detail;

Stack shift(Context& context, const Stack& images, const Shift& by) {
  Stack moved = apply_gains(context, images, std::vector{ramp_for(by, images.shape())});
  derive_headers(moved, images, [by](Header header) { return shifted_header(std::move(header), by); });
  return moved;
}

Stack shift(Context& context, const Stack& images, std::span<const Shift> by) {
  if (std::ssize(by) != images.size()) {
    throw InvalidArgument("shift needs a shift for each of " + std::to_string(images.size()) +
                          " images, not " + std::to_string(by.size()));
  }
  Stack moved = map_batches(context, images, [&](const Stack& batch, std::int64_t position) {
    std::vector<PhaseRamp> ramps;
    ramps.reserve(batch.size());
    for (const Shift& own : by.subspan(position, batch.size()))
      ramps.push_back(ramp_for(own, images.shape()));
    return apply_gains(context, batch, ramps);
  });
  derive_headers(moved, images,
                 [all = std::vector(by.begin(), by.end())](Header header, std::int64_t position) {
                   return shifted_header(std::move(header), all[position]);
                 });
  return moved;
}

Image shift(Context& context, const Image& image, const Shift& by) {
  return detail::only_image(shift(context, Stack(image), by));
}

}  // namespace imgcache
