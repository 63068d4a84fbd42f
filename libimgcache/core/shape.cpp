#include <fmt/core.h>

#include <imgcache/core/error.hpp>
#include <imgcache/core/shape.hpp>

#include "core/checks.hpp"

namespace imgcache {

std::string to_string(Shape shape) {
  if (shape.nz != 1) return fmt::format("{}x{}x{}", shape.nx, shape.ny, shape.nz);
  if (shape.ny != 1) return fmt::format("{}x{}", shape.nx, shape.ny);
  return fmt::format("{}", shape.nx);
}

std::string detail::describe(Shape shape, Domain domain) {
  return to_string(shape) + (domain == Domain::fourier ? " (Fourier)" : "");
}

void detail::check_shape(Shape shape, std::int64_t count) {
  if (count < 0) throw InvalidArgument(fmt::format("a stack cannot have {} images", count));
  double pixels = count > 0 ? static_cast<double>(count) : 1.0;
  for (std::int64_t length : {shape.nx, shape.ny, shape.nz}) {
    if (length < 1 || length > longest_axis) {
      throw InvalidArgument(
          fmt::format("the shape {} has an axis outside 1 to {}", to_string(shape), longest_axis));
    }
    pixels *= static_cast<double>(length);
  }
  // Leaves room to count the bytes of spectra and scratch in 64 bits.
  if (pixels > 0x1p54)
    throw InvalidArgument(fmt::format("{} images of {} are too many pixels", count, to_string(shape)));
}

}  // namespace imgcache
