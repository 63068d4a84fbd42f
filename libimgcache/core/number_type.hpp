#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <imgcache/core/pixel_type.hpp>
#include <span>
#include <string>

namespace imgcache::detail {

/// How a file stores a number: an integer of 1, 2, 4 or 8 bytes, or an IEEE float of 2, 4 or 8.
struct NumberType {
  enum class Kind { signed_integer, unsigned_integer, floating };

  Kind kind = Kind::floating;
  int bytes = 4;
  bool swapped = false;  ///< not in this machine's byte order

  /// The type in which the cache keeps it: its own if that is narrow, and otherwise float32.
  PixelType kept() const;
  bool operator==(const NumberType&) const = default;
};

NumberType number_type(PixelType type);

/// "float32", "uint16".
std::string to_string(NumberType type);

/// Where pixels of some type go.
struct PixelPointer {
  PixelPointer(float* pixels)  // NOLINT(google-explicit-constructor)
      : PixelPointer(pixels, PixelType::float32) {}
  PixelPointer(void* pixels, PixelType its_type) : data(static_cast<std::byte*>(pixels)), type(its_type) {}

  PixelPointer operator+(std::int64_t pixels) const { return {data + pixels * size_of(type), type}; }
  /// The type must be float32.
  float* floats() const { return reinterpret_cast<float*>(data); }

  std::byte* data;
  PixelType type;
};

/// A value from memory of any alignment and either byte order.
template <class T>
T load(const std::byte* stored, bool swapped) {
  std::array<std::byte, sizeof(T)> bytes;
  std::memcpy(bytes.data(), stored, sizeof(T));
  if (swapped) std::reverse(bytes.begin(), bytes.end());
  return std::bit_cast<T>(bytes);
}

/// Converts `count` numbers. If the target is of another narrow type than theirs, it must hold their values.
void decode(NumberType type, const std::byte* stored, PixelPointer to, std::int64_t count);

/// For decode(), on x86-64 processors that have these instructions.
void decode_halves_with_f16c(const std::byte* stored, float* pixels, std::size_t count);
void encode_halves_with_f16c(const float* pixels, std::uint16_t* halves, std::size_t count);

/// The first pixel that the type cannot hold once it is rounded, or null. Only floats hold NaN and infinity.
const float* first_beyond(PixelType type, std::span<const float> pixels);
/// "0 to 255".
std::string range_of(PixelType type);

/// Rounds to the nearest, and halfway cases to the even. No pixel may be beyond the target's type.
void encode(std::span<const float> pixels, PixelPointer to);

/// Gives the pixels the values that encode() would store.
void round_to(PixelType type, std::span<float> pixels);

/// The double that prints as `value` does: 3.54f gives 3.54, not 3.5399999618530273.
double widen(float value);

}  // namespace imgcache::detail
