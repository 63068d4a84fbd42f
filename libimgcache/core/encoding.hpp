#pragma once

#include <cstddef>
#include <cstdint>
#include <imgcache/core/pixel_type.hpp>

namespace imgcache::detail {

/// How the cache lays out an image in memory.
struct alignas(2) Encoding {
  PixelType type = PixelType::float32;
  /// The pixels are float16, and are multiplied by a float that comes last in the image's bytes.
  bool scaled = false;

  static constexpr Encoding scaled_halves() { return {PixelType::float16, true}; }

  constexpr bool is_narrow() const { return type != PixelType::float32; }
  /// The type in which a user can have the pixels without a conversion.
  constexpr PixelType plain_type() const { return scaled ? PixelType::float32 : type; }
  constexpr std::int64_t image_bytes(std::int64_t pixels) const {
    // Scaled images stay aligned for their factor, and for loads of four pixels.
    return scaled ? (2 * pixels + 4 + 7) / 8 * 8 : pixels * size_of(type);
  }
  constexpr bool operator==(const Encoding&) const = default;
};

/// Gives the pixels from number `first` to `last`, counted across images of `image_pixels`, as floats. `from`
/// and `to` are where pixel 0 is.
void widen_pixels(Encoding encoding, const std::byte* from, std::int64_t image_pixels, std::int64_t first,
                  std::int64_t last, float* to);

/// Makes one scaled image, and uses `pixels` as scratch. The factor is a power of two, so it loses no bits.
void scale_to_halves(float* pixels, std::int64_t count, std::byte* to);

}  // namespace imgcache::detail
