#pragma once

#include <cstdint>
#include <imgcache/core/shape.hpp>

namespace imgcache::detail {

/// Kernels and FFT libraries index an axis with an int.
constexpr std::int64_t longest_axis = std::int64_t{1} << 30;

/// Throws InvalidArgument unless each axis is 1 to longest_axis long and `count` such images can be
/// addressed.
void check_shape(Shape shape, std::int64_t count = 1);

/// "64x64" or "64x64 (Fourier)", for messages.
std::string describe(Shape shape, Domain domain);

}  // namespace imgcache::detail
