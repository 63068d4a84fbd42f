#include <imgcache/core/error.hpp>
#include <imgcache/image/arithmetic.hpp>
#include <numbers>

#include "common/operand.hpp"
#include "common/turns.hpp"
#include "core/checks.hpp"
#include "core/header_keys.hpp"
#include "device/launch.cuh"
#include "fft/plans.hpp"
#include "image/batches.hpp"
#include "project/slices.hpp"

namespace imgcache::detail {
namespace {

constexpr std::int64_t map_padding = 2;

/// Puts the map's centre on voxel 0 of a larger box, and divides by what interpolation will multiply by.
struct PadForSlices {
  Pixels map;
  Int3 shape;
  float* padded;

  /// The transform of linear interpolation is the square of this.
  IMGCACHE_INLINE static float sinc(int offset, int length) {
    const float angle = std::numbers::pi_v<float> * static_cast<float>(offset) / static_cast<float>(length);
    return offset == 0 ? 1.0F : std::sin(angle) / angle;
  }

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Int3 offset{signed_index(site.x, shape.x), signed_index(site.y, shape.y),
                      signed_index(site.z, shape.z)};
    float value = pixel_or_zero(map, 0, offset.x + map.shape.x / 2, offset.y + map.shape.y / 2,
                                offset.z + map.shape.z / 2);
    if (value != 0) {
      const float fall = sinc(offset.x, shape.x) * sinc(offset.y, shape.y) * sinc(offset.z, shape.z);
      value /= fall * fall;
    }
    padded[site.flat] = value;
  }
};

float voxel_stretch(const Header& header, int axis) {
  constexpr double most = 100;
  const double along_x = pixel_size_along(header, 0);
  const double stretch = along_x > 0 ? pixel_size_along(header, axis) / along_x : 1;
  if (!(stretch <= most && stretch >= 1 / most))
    throw InvalidArgument("the sides of the map's voxels differ by a factor of more than 100");
  return std::abs(stretch - 1) < 1e-4 ? 1.0F : static_cast<float>(stretch);
}

}  // namespace

MapSpectrum::MapSpectrum(Context& context, const Image& map)
    : stretch_y(voxel_stretch(map.header(), 1)), stretch_z(voxel_stretch(map.header(), 2)) {
  const Shape from = map.shape();
  if (map.domain() != Domain::real || std::min({from.nx, from.ny, from.nz}) < 2)
    throw InvalidArgument("the map must be a real 3D volume, but it is " + describe(from, map.domain()));
  if (!std::isfinite(statistics(context, map).mean))
    throw InvalidArgument("the map has values that are not finite");

  const Shape shape{map_padding * from.nx, map_padding * from.ny, map_padding * from.nz};
  for_each_batch(context, map, nullptr, 1, [&](const Batch& batch) {
    piece = new_piece(state_of(context).store, shape, Domain::fourier, 1);
    Step step(context);
    const Operand voxels(step, batch.images, false);
    const auto padded = step.scratch<float>(shape.size());
    const auto spectrum = step.overwrite(piece);
    const ForwardFft transform(step, shape, 1);
    step.begin();
    for_each(step.executor(), shape, 1, PadForSlices{voxels.pixels(), to_int3(shape), padded.get()});
    transform(padded.get(), reinterpret_cast<Complex*>(spectrum.get()));
  });
}

SliceSampler MapSpectrum::sampler(const Step::Ref<const float>& locked) const {
  return {reinterpret_cast<const Complex*>(locked.get()), to_int3(piece.shape()), stretch_y, stretch_z};
}

}  // namespace imgcache::detail
