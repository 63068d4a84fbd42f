#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <imgcache/core/shape.hpp>

#include "core/portable.hpp"

// How kernels read images.

namespace imgcache::detail {

/// A Shape, or an offset, in the ints that kernels compute with.
struct Int3 {
  int x = 0;
  int y = 0;
  int z = 0;

  constexpr std::int64_t size() const { return std::int64_t{x} * y * z; }
  constexpr bool contains(int at_x, int at_y, int at_z) const {
    return static_cast<unsigned>(at_x) < static_cast<unsigned>(x) &&
           static_cast<unsigned>(at_y) < static_cast<unsigned>(y) &&
           static_cast<unsigned>(at_z) < static_cast<unsigned>(z);
  }
};

constexpr Int3 to_int3(Shape shape) {
  return {static_cast<int>(shape.nx), static_cast<int>(shape.ny), static_cast<int>(shape.nz)};
}

constexpr std::int64_t longest_side(Shape shape) { return std::max({shape.nx, shape.ny, shape.nz}); }

constexpr Int3 centre_of(Shape shape) { return to_int3({shape.nx / 2, shape.ny / 2, shape.nz / 2}); }

/// Of the axes that it has.
constexpr std::int64_t shortest_side(Shape shape) {
  std::int64_t least = longest_side(shape);
  for (const std::int64_t side : {shape.nx, shape.ny, shape.nz})
    least = side > 1 && side < least ? side : least;
  return least;
}

/// Where the first pixel of a centred clip to `to` lies in an image of `from`.
constexpr Int3 centred_corner(Shape from, Shape to) {
  return to_int3({from.nx / 2 - to.nx / 2, from.ny / 2 - to.ny / 2, from.nz / 2 - to.nz / 2});
}

/// The complex numbers of a half spectrum, along each axis.
constexpr Shape spectrum_shape(Shape shape) { return {shape.nx / 2 + 1, shape.ny, shape.nz}; }

/// For an index within one period of [0, length).
constexpr int wrap(int index, int length) {
  return index < 0 ? index + length : index >= length ? index - length : index;
}

/// A batch of images in linear memory, or in a texture where they are stacked along z.
struct Pixels {
  const float* data = nullptr;
  Int3 shape;
  unsigned long long texture = 0;
  int texture_rank = 0;  ///< 0: there is none
  int first_slice = 0;

  IMGCACHE_PORTABLE float operator()(std::int64_t image, int x, int y, int z) const {
#ifdef __CUDA_ARCH__
    if (texture_rank == 1) return tex1D<float>(texture, x + 0.5F);
    if (texture_rank == 2) return tex2D<float>(texture, x + 0.5F, y + 0.5F);
    if (texture_rank == 3) {
      return tex3D<float>(texture, x + 0.5F, y + 0.5F,
                          first_slice + static_cast<int>(image) * shape.z + z + 0.5F);
    }
#endif
    return data[((image * shape.z + z) * shape.y + y) * shape.x + x];
  }
};

/// Reads as if the images were moved round by `by`.
struct Rolled {
  constexpr Rolled(Pixels source, Int3 offset) : pixels(source), shape(source.shape), by(offset) {}

  Pixels pixels;
  Int3 shape;
  Int3 by;

  IMGCACHE_PORTABLE float operator()(std::int64_t image, int x, int y, int z) const {
    return pixels(image, wrap(x - by.x, shape.x), wrap(y - by.y, shape.y), wrap(z - by.z, shape.z));
  }
};

template <class Reader>
IMGCACHE_PORTABLE float pixel_or_zero(const Reader& reader, std::int64_t image, int x, int y, int z = 0) {
  return reader.shape.contains(x, y, z) ? reader(image, x, y, z) : 0.0F;
}

/// The bilinear value at (x, y) from the centre pixel. The weights are floats, not the texture unit's 8 bits.
template <class Reader, class Real>
IMGCACHE_PORTABLE float bilinear(const Reader& reader, std::int64_t image, Real x, Real y) {
  if (!(std::abs(x) < static_cast<Real>(reader.shape.x) && std::abs(y) < static_cast<Real>(reader.shape.y)))
    return 0;
  const Real floor_x = std::floor(x);
  const Real floor_y = std::floor(y);
  const auto u = static_cast<float>(x - floor_x);
  const auto v = static_cast<float>(y - floor_y);
  const int left = static_cast<int>(floor_x) + reader.shape.x / 2;
  const int top = static_cast<int>(floor_y) + reader.shape.y / 2;
  const auto row = [&](int at) {
    return (1 - u) * pixel_or_zero(reader, image, left, at) + u * pixel_or_zero(reader, image, left + 1, at);
  };
  return (1 - v) * row(top) + v * row(top + 1);
}

}  // namespace imgcache::detail
