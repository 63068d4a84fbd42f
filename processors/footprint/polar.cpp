#include "footprint/polar.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <imgcache/core/error.hpp>
#include <numbers>

#include "core/checks.hpp"
#include "fft/split.hpp"

namespace imgcache::detail {
namespace {

/// EMAN2's choice of a length that transforms quickly.
std::int64_t good_size(std::int64_t least) {
  constexpr std::array listed = {16,  24,  32,  36,  40,  44,  48,  52,  56,  60,  64,  72,  84,  96,  100,
                                 104, 112, 120, 128, 132, 140, 168, 180, 192, 196, 208, 216, 220, 224, 240,
                                 256, 260, 288, 300, 320, 352, 360, 384, 416, 440, 448, 480, 512};
  if (least <= listed.back()) return *std::lower_bound(listed.begin(), listed.end(), least);
  return fast_length(least);
}

}  // namespace

PolarGrid::PolarGrid(Shape image, const UnwrapOptions& options)
    : first_radius(options.r0), weighted(options.weighted) {
  const std::int64_t end_radius = options.r1.value_or((image.ny / 2 - 2) / 2 * 2);
  if (first_radius < 0 || end_radius <= first_radius) {
    throw InvalidArgument(options.r1 || first_radius < 0
                              ? fmt::format("unwrap cannot take the radii {}:{}", first_radius, end_radius)
                              : fmt::format("a map of {} is too small to unwrap from radius {}",
                                            to_string(image), first_radius));
  }
  const auto arc = static_cast<std::int64_t>(std::numbers::pi * static_cast<double>(image.ny) / 3);
  shape = {options.angles.value_or(good_size(arc / 4 * 4)), end_radius - first_radius};
  check_shape(shape);
  steps_per_turn = options.full_turn ? shape.nx : 2 * shape.nx;
}

}  // namespace imgcache::detail
