#include "core/number_type.hpp"

#include <Imath/half.h>
#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <limits>
#include <type_traits>

namespace imgcache {
namespace detail {
namespace {

using Kind = NumberType::Kind;

struct TypeFacts {
  const char* name;
  NumberType number;
  float least;
  float most;
};

/// In the order of PixelType.
constexpr std::array<TypeFacts, 6> pixel_types = {{
    {"float32", {}, std::numeric_limits<float>::lowest(), std::numeric_limits<float>::max()},
    {"float16", {Kind::floating, 2}, -65504, 65504},
    {"uint8", {Kind::unsigned_integer, 1}, 0, UINT8_MAX},
    {"int8", {Kind::signed_integer, 1}, INT8_MIN, INT8_MAX},
    {"uint16", {Kind::unsigned_integer, 2}, 0, UINT16_MAX},
    {"int16", {Kind::signed_integer, 2}, INT16_MIN, INT16_MAX},
}};

const TypeFacts& facts_of(PixelType type) { return pixel_types.at(static_cast<std::size_t>(type)); }

template <class Test>
std::optional<PixelType> find_type(Test test) {
  const auto* found = std::ranges::find_if(pixel_types, test);
  if (found == pixel_types.end()) return std::nullopt;
  return static_cast<PixelType>(found - pixel_types.begin());
}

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
void decode_sized(NumberType type, const std::byte* stored, std::span<float> pixels) {
  switch (type.kind) {
    case Kind::signed_integer:
      return decode_as<Signed>(stored, type.swapped, pixels);
    case Kind::unsigned_integer:
      return decode_as<std::make_unsigned_t<Signed>>(stored, type.swapped, pixels);
    case Kind::floating:
      if constexpr (!std::is_void_v<Floating>) decode_as<Floating>(stored, type.swapped, pixels);
  }
}

void decode_to_floats(NumberType type, const std::byte* stored, std::span<float> pixels) {
#ifdef IMGCACHE_HAS_F16C
  if (type == number_type(PixelType::float16) && __builtin_cpu_supports("avx2"))  // has F16C
    return decode_halves_with_f16c(stored, pixels.data(), pixels.size());
#endif
  if (type.bytes == 1) decode_sized<std::int8_t, void>(type, stored, pixels);
  if (type.bytes == 2) decode_sized<std::int16_t, Half>(type, stored, pixels);
  if (type.bytes == 4) decode_sized<std::int32_t, float>(type, stored, pixels);
  if (type.bytes == 8) decode_sized<std::int64_t, double>(type, stored, pixels);
}

/// Unlike std::nearbyint(), this vectorises. It is exact for the range of the narrow integers.
float rounded_to_even(float value) {
  constexpr float without_fraction = 0x1.8p23F;
  return value + without_fraction - without_fraction;
}

/// The same bits serve the signed type.
template <class Unsigned>
void encode_integers(std::span<const float> pixels, std::byte* to) {
  std::ranges::transform(pixels, reinterpret_cast<Unsigned*>(to), [](float pixel) {
    return static_cast<Unsigned>(static_cast<std::int32_t>(rounded_to_even(pixel)));
  });
}

void encode_halves(std::span<const float> pixels, std::uint16_t* halves) {
#ifdef IMGCACHE_HAS_F16C
  if (__builtin_cpu_supports("avx2")) return encode_halves_with_f16c(pixels.data(), halves, pixels.size());
#endif
  std::ranges::transform(pixels, halves, imath_float_to_half);
}

}  // namespace

PixelType NumberType::kept() const {
  const auto is_this = [&](const TypeFacts& facts) { return facts.number == NumberType{kind, bytes}; };
  return find_type(is_this).value_or(PixelType::float32);
}

NumberType number_type(PixelType type) { return facts_of(type).number; }

std::string to_string(NumberType type) {
  const char* kind = type.kind == Kind::floating         ? "float"
                     : type.kind == Kind::signed_integer ? "int"
                                                         : "uint";
  return fmt::format("{}{}", kind, 8 * type.bytes);
}

void decode(NumberType type, const std::byte* stored, PixelPointer to, std::int64_t count) {
  if (type.bytes == 1) type.swapped = false;
  if (type == number_type(to.type)) {
    std::memcpy(to.data, stored, count * type.bytes);
  } else if (to.type == PixelType::float32) {
    decode_to_floats(type, stored, {to.floats(), to.floats() + count});
  } else if (to.type == type.kept()) {
    for (std::int64_t i = 0; i < count; ++i)
      reinterpret_cast<std::uint16_t*>(to.data)[i] = load<std::uint16_t>(stored + 2 * i, true);
  } else {
    std::array<float, 1024> floats;
    for (std::int64_t done = 0; done < count; done += std::ssize(floats)) {
      const auto part = std::span(floats).first(std::min(std::ssize(floats), count - done));
      decode_to_floats(type, stored + done * type.bytes, part);
      encode(part, to + done);
    }
  }
}

const float* first_beyond(PixelType type, std::span<const float> pixels) {
  if (type == PixelType::float32) return nullptr;
  constexpr float rounds_to_infinity = 65520;
  const auto found = std::ranges::find_if(pixels, [&, facts = facts_of(type)](float pixel) {
    if (type == PixelType::float16) return std::abs(pixel) >= rounds_to_infinity && std::isfinite(pixel);
    const float whole = rounded_to_even(pixel);
    return !(whole >= facts.least && whole <= facts.most);
  });
  return found == pixels.end() ? nullptr : &*found;
}

std::string range_of(PixelType type) {
  return fmt::format("{} to {}", facts_of(type).least, facts_of(type).most);
}

void encode(std::span<const float> pixels, PixelPointer to) {
  if (to.type == PixelType::float32) {
    std::ranges::copy(pixels, to.floats());
  } else if (to.type == PixelType::float16) {
    encode_halves(pixels, reinterpret_cast<std::uint16_t*>(to.data));
  } else if (size_of(to.type) == 1) {
    encode_integers<std::uint8_t>(pixels, to.data);
  } else {
    encode_integers<std::uint16_t>(pixels, to.data);
  }
}

void round_to(PixelType type, std::span<float> pixels) {
  std::array<float, 1024> encoded;
  for (; !pixels.empty(); pixels = pixels.subspan(std::min(pixels.size(), encoded.size()))) {
    const auto piece = pixels.first(std::min(pixels.size(), encoded.size()));
    const PixelPointer stored(encoded.data(), type);
    encode(piece, stored);
    decode(number_type(type), stored.data, piece.data(), std::ssize(piece));
  }
}

double widen(float value) {
  std::array<char, 32> text{};
  const char* end = std::to_chars(text.data(), text.data() + text.size(), value).ptr;
  double wide = value;
  std::from_chars(text.data(), end, wide);
  return static_cast<float>(wide) == value ? wide : value;
}

}  // namespace detail

const char* to_string(PixelType type) { return detail::facts_of(type).name; }

std::optional<PixelType> parse_pixel_type(std::string_view name) {
  return detail::find_type([&](const detail::TypeFacts& facts) { return facts.name == name; });
}

}  // namespace imgcache
