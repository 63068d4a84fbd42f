// Compiled with -mf16c, so Imath converts with the processor's instruction, twice as fast as with its table.
// It calls no inline function that other files share, as the linker might give them this file's copy.

#include <Imath/half.h>

#include <cstring>

#include "core/number_type.hpp"

namespace imgcache::detail {

void decode_halves_with_f16c(const std::byte* stored, float* pixels, std::size_t count) {
#pragma GCC unroll 8
  for (std::size_t i = 0; i < count; ++i) {
    imath_half_bits_t bits = 0;
    std::memcpy(&bits, stored + i * sizeof(bits), sizeof(bits));
    pixels[i] = imath_half_to_float(bits);
  }
}

void encode_halves_with_f16c(const float* pixels, std::uint16_t* halves, std::size_t count) {
#pragma GCC unroll 8
  for (std::size_t i = 0; i < count; ++i) halves[i] = imath_float_to_half(pixels[i]);
}

}  // namespace imgcache::detail
