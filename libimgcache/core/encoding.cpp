#include "core/encoding.hpp"

#include <cmath>

#include "core/number_type.hpp"

namespace imgcache::detail {

void widen_pixels(Encoding encoding, const std::byte* from, std::int64_t image_pixels, std::int64_t first,
                  std::int64_t last, float* to) {
  const NumberType type = number_type(encoding.type);
  if (!encoding.scaled) return decode(type, from + first * type.bytes, to + first, last - first);
  const std::int64_t image_bytes = encoding.image_bytes(image_pixels);
  for (std::int64_t end = 0; first < last; first = end) {
    const std::byte* const image = from + first / image_pixels * image_bytes;
    const std::int64_t within = first % image_pixels;
    end = std::min(last, first - within + image_pixels);
    decode(type, image + within * type.bytes, to + first, end - first);
    const auto factor = load<float>(image + image_bytes - sizeof(float), false);
    for (std::int64_t i = first; i < end; ++i) to[i] *= factor;
  }
}

void scale_to_halves(float* pixels, std::int64_t count, std::byte* to) {
  // Magnitudes are in the order of their bits, and integers vectorise.
  constexpr std::int32_t infinity = 0x7f800000;
  std::int32_t largest = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int32_t magnitude = std::bit_cast<std::int32_t>(pixels[i]) & INT32_MAX;
    largest = std::max(largest, magnitude < infinity ? magnitude : 0);
  }
  // The largest comes to lie from 2^14 to 2^15, and both factors are normal numbers.
  const int exponent = largest == 0 ? 0 : std::max(std::ilogb(std::bit_cast<float>(largest)) - 14, -126);
  const float factor = std::ldexp(1.0F, exponent);
  for (std::int64_t i = 0; i < count; ++i) pixels[i] *= 1 / factor;
  if (std::isinf(0x1p15F * factor)) {  // nothing may be rounded up to that
    constexpr float last_below = 0x1.ffcp14F;
    for (float& pixel : std::span(pixels, count))
      pixel = std::isfinite(pixel) ? std::clamp(pixel, -last_below, last_below) : pixel;
  }
  encode({pixels, pixels + count}, {to, PixelType::float16});
  const std::int64_t factor_at = Encoding::scaled_halves().image_bytes(count) - std::int64_t{sizeof factor};
  std::fill(to + 2 * count, to + factor_at, std::byte{0});
  std::memcpy(to + factor_at, &factor, sizeof factor);
}

}  // namespace imgcache::detail
