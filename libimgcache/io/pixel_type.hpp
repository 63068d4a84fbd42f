#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>

#include "io/file/input_file.hpp"

namespace imgcache::detail {

/// How a file stores a pixel: an integer of 1, 2, 4 or 8 bytes, or an IEEE float of 2, 4 or 8.
struct PixelType {
  enum class Kind { signed_integer, unsigned_integer, floating };

  Kind kind = Kind::floating;
  int bytes = 4;
  bool swapped = false;  ///< not in this machine's byte order

  bool is_native_float() const { return kind == Kind::floating && bytes == 4 && !swapped; }
};

/// "float32", "uint16".
std::string to_string(PixelType type);

/// A value from memory of any alignment and either byte order.
template <class T>
T load(const std::byte* stored, bool swapped) {
  std::array<std::byte, sizeof(T)> bytes;
  std::memcpy(bytes.data(), stored, sizeof(T));
  if (swapped) std::reverse(bytes.begin(), bytes.end());
  return std::bit_cast<T>(bytes);
}

void decode(PixelType type, const std::byte* stored, std::span<float> pixels);

/// For decode(), on x86-64 processors that have these instructions.
void decode_halves_with_f16c(const std::byte* stored, float* pixels, std::size_t count);

/// The least magnitude that rounds to infinity in half precision.
constexpr float half_overflow = 65520;

/// Rounds to the nearest IEEE halves, in this machine's byte order.
void encode_half(std::span<const float> pixels, std::uint16_t* halves);

/// Reads and decodes consecutive pixels. Native floats go straight into `pixels`.
void read_pixels(const InputFile& file, std::int64_t offset, PixelType type, std::span<float> pixels);

/// The double that prints as `value` does: 3.54f gives 3.54, not 3.5399999618530273.
double widen(float value);

}  // namespace imgcache::detail
