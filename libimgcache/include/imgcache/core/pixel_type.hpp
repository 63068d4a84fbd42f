#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

// Plain values. Nothing here throws, and any thread may call it.

namespace imgcache {

/// How pixels are kept in the cache, or written to a file. A float32 holds every value of the narrow ones.
enum class PixelType : std::uint8_t { float32, float16, uint8, int8, uint16, int16 };

/// In bytes.
constexpr int size_of(PixelType type) {
  return type == PixelType::float32 ? 4 : type == PixelType::uint8 || type == PixelType::int8 ? 1 : 2;
}

/// "uint8".
const char* to_string(PixelType type);
/// The reverse; nothing for other text.
std::optional<PixelType> parse_pixel_type(std::string_view name);

/// Any type of two bytes that is no integer, such as CUDA's __half, stands for float16.
template <class T>
constexpr PixelType pixel_type_of() {
  static_assert(std::is_same_v<T, float> || sizeof(T) == 2 || (sizeof(T) == 1 && std::is_integral_v<T>));
  if (!std::is_integral_v<T>) return sizeof(T) == 2 ? PixelType::float16 : PixelType::float32;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? PixelType::int8 : PixelType::uint8;
  return std::is_signed_v<T> ? PixelType::int16 : PixelType::uint16;
}

}  // namespace imgcache
