#pragma once

#include <cstdint>
#include <string>

// Plain values, which threads may share as long as none changes them. Nothing here throws: an image checks
// the shape that it is given.

namespace imgcache {

/// The size of an image in real space. x is the fastest axis.
struct Shape {
  std::int64_t nx = 1;
  std::int64_t ny = 1;
  std::int64_t nz = 1;

  constexpr std::int64_t size() const { return nx * ny * nz; }
  constexpr int rank() const { return nz > 1 ? 3 : ny > 1 ? 2 : 1; }
  constexpr bool operator==(const Shape&) const = default;
};

/// A pixel's position, or a displacement in whole pixels.
struct Offset {
  std::int64_t x = 0;
  std::int64_t y = 0;
  std::int64_t z = 0;

  constexpr bool operator==(const Offset&) const = default;
};

/// A Fourier image is the half spectrum, nx/2 + 1 complex columns, and keeps the shape of its real image.
enum class Domain { real, fourier };

/// The floats that store an image, along each axis.
constexpr Shape stored_shape(Shape shape, Domain domain) {
  return {domain == Domain::real ? shape.nx : 2 * (shape.nx / 2 + 1), shape.ny, shape.nz};
}

/// "50", "48x40" or "20x16x12".
std::string to_string(Shape shape);

}  // namespace imgcache
