#include "io/pixel_type.hpp"

#include <Imath/half.h>
#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <imgcache/core/bytes.hpp>
#include <type_traits>
#include <vector>

namespace imgcache::detail {
namespace {

using Kind = PixelType::Kind;

struct Half {
  imath_half_bits_t bits;

  explicit operator float() const { return imath_half_to_float(bits); }
};

template <class T>
void decode_as(const std::byte* stored, bool swapped, std::span<float> pixels) {
  const auto convert = [&](auto swap) {
    for (std::size_t i = 0; i < pixels.size(); ++i) {
      pixels[i] = static_cast<float>(load<T>(stored + i * sizeof(T), swap));
    }
  };
  swapped ? convert(std::true_type()) : convert(std::false_type());
}

template <class Signed, class Floating>
void decode_sized(PixelType type, const std::byte* stored, std::span<float> pixels) {
  switch (type.kind) {
    case Kind::signed_integer:
      return decode_as<Signed>(stored, type.swapped, pixels);
    case Kind::unsigned_integer:
      return decode_as<std::make_unsigned_t<Signed>>(stored, type.swapped, pixels);
    case Kind::floating:
      if constexpr (!std::is_void_v<Floating>) decode_as<Floating>(stored, type.swapped, pixels);
  }
}

}  // namespace

std::string to_string(PixelType type) {
  const char* kind = type.kind == Kind::floating         ? "float"
                     : type.kind == Kind::signed_integer ? "int"
                                                         : "uint";
  return fmt::format("{}{}", kind, 8 * type.bytes);
}

void decode(PixelType type, const std::byte* stored, std::span<float> pixels) {
#ifdef IMGCACHE_HAS_F16C
  if (type.kind == Kind::floating && type.bytes == 2 && !type.swapped &&
      __builtin_cpu_supports("avx2"))  // has F16C
    return decode_halves_with_f16c(stored, pixels.data(), pixels.size());
#endif
  if (type.bytes == 1) decode_sized<std::int8_t, void>(type, stored, pixels);
  if (type.bytes == 2) decode_sized<std::int16_t, Half>(type, stored, pixels);
  if (type.bytes == 4) decode_sized<std::int32_t, float>(type, stored, pixels);
  if (type.bytes == 8) decode_sized<std::int64_t, double>(type, stored, pixels);
}

void encode_half(std::span<const float> pixels, std::uint16_t* halves) {
  std::ranges::transform(pixels, halves, imath_float_to_half);
}

void read_pixels(const InputFile& file, std::int64_t offset, PixelType type, std::span<float> pixels) {
  if (type.is_native_float()) return file.read_at(offset, std::as_writable_bytes(pixels));

  constexpr std::size_t piece_pixels = 64_KiB;  // stays in the processor's cache between reading and decoding
  std::vector<std::byte> stored;
  while (!pixels.empty()) {
    const auto piece = pixels.first(std::min(pixels.size(), piece_pixels));
    stored.resize(piece.size() * type.bytes);
    file.read_at(offset, stored);
    decode(type, stored.data(), piece);
    offset += std::ssize(stored);
    pixels = pixels.subspan(piece.size());
  }
}

double widen(float value) {
  std::array<char, 32> text{};
  const char* end = std::to_chars(text.data(), text.data() + text.size(), value).ptr;
  double wide = value;
  std::from_chars(text.data(), end, wide);
  return static_cast<float>(wide) == value ? wide : value;
}

}  // namespace imgcache::detail
