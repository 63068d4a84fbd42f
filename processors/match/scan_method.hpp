#pragma once

#include <bit>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "common/pixels.hpp"
#include "image/batches.hpp"
#include "match/scan.hpp"

// What the ways to scan share. Each cuts the image into tiles that overlap by a template, and transforms
// those.

namespace imgcache::detail {

/// The tiles along one axis of an image that wraps.
struct Tiling {
  Tiling() = default;
  constexpr Tiling(int image_side, int template_side, int tile_length)
      : side(image_side),
        width(template_side),
        length(tile_length),
        kept(length == side ? side : length - width + 1),
        count(static_cast<int>(divide_up(side, kept))) {}

  /// The image's pixel at a place in a tile. A template that starts on place p is centred on pixel
  /// `tile * kept + p`.
  constexpr int pixel(int tile, int place) const {
    return (tile * kept + place + side - width / 2 % side) % side;
  }
  constexpr int kept_of(int tile) const { return std::min(kept, side - tile * kept); }

  int side = 0;
  int width = 0;  ///< of the templates
  int length = 0;
  int kept = 0;  ///< the places at which a template does not wrap round the tile
  int count = 0;
};

/// The tallies lie in planes, each of which has all rows of one column of tiles, and then those of the next.
struct ScanLayout {
  Tiling x;
  Tiling y;
  bool transposed = false;  ///< x is the image's y

  constexpr std::int64_t lines() const { return std::int64_t{x.count} * y.side; }
  constexpr std::int64_t plane() const { return lines() * x.length; }
  constexpr std::int64_t tiles() const { return std::int64_t{x.count} * y.count; }

  /// Of an image or a template, with rows of `nx`.
  constexpr std::int64_t offset(int at_x, int at_y, int nx, int ny) const {
    return transposed ? std::int64_t{at_x} * ny + at_y : std::int64_t{at_y} * nx + at_x;
  }
  /// A pixel of one of the tiles, which count down the columns.
  constexpr float tile_pixel(const float* image, int tile, int at_x, int at_y) const {
    return image[offset(x.pixel(tile / y.count, at_x), y.pixel(tile % y.count, at_y), x.side, y.side)];
  }
};

/// exp(-|x|), to 2e-6, in a form that compilers vectorise.
IMGCACHE_INLINE float decay(float x) {
  const float power = -std::numbers::log2e_v<float> * std::abs(x);
#ifdef __CUDA_ARCH__
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(power));
  return result;
#else
  constexpr float rounder = 12582912;  // 1.5 * 2^23: the sum's low bits are the nearest whole number
  // Negative floats are in the order of their bits, and this minimum needs no branch.
  const auto bounded =
      std::bit_cast<float>(std::min(std::bit_cast<unsigned>(power), std::bit_cast<unsigned>(-60.0F)));
  const float whole = bounded + rounder;
  const float rest = (bounded - (whole - rounder)) * std::numbers::ln2_v<float>;
  const float series =
      1 + rest * (1 + rest * (1.0F / 2 + rest * (1.0F / 6 + rest * (1.0F / 24 + rest * (1.0F / 120)))));
  return std::bit_cast<float>(std::bit_cast<unsigned>(series) + (std::bit_cast<unsigned>(whole) << 23U));
#endif
}

constexpr int planes_of(Keeps keeps) { return keeps == Keeps::best ? 2 : keeps == Keeps::likelihood ? 3 : 4; }

/// What is the same for all pixels of one template's map.
struct MapTerms {
  IMGCACHE_INLINE MapTerms(int template_number, float score_offset)
      : number(static_cast<float>(template_number)), share(1 / (number + 1)), offset(score_offset) {}

  float number;
  float share;  ///< of the mean so far
  float offset;
};

/// What a scan knows of one pixel.
template <Keeps Kept>
struct PixelTally {
  float best = -FLT_MAX;
  float which = 0;
  float sum = 0;      ///< of exp(score - best); or the mean
  float squares = 0;  ///< of the deviations from the mean

  IMGCACHE_INLINE void add(float score, const MapTerms& map) {
    if constexpr (Kept == Keeps::likelihood) {
      score += map.offset;
      const float lesser = decay(score - best);
      sum = sum * (score > best ? lesser : 1.0F) + (score > best ? 1.0F : lesser);
    } else if constexpr (Kept == Keeps::moments) {
      const float deviation = score - sum;
      sum += deviation * map.share;
      squares += deviation * (score - sum);
    }
    which = score > best ? map.number : which;
    best = score > best ? score : best;
  }

  IMGCACHE_INLINE static PixelTally load(const float* at, std::int64_t plane) {
    return {at[0], at[plane], planes_of(Kept) > 2 ? at[2 * plane] : 0,
            planes_of(Kept) > 3 ? at[3 * plane] : 0};
  }
  IMGCACHE_INLINE void store(float* at, std::int64_t plane) const {
    at[0] = best;
    at[plane] = which;
    if constexpr (planes_of(Kept) > 2) at[2 * plane] = sum;
    if constexpr (planes_of(Kept) > 3) at[3 * plane] = squares;
  }
};

/// Calls `body(std::integral_constant<Keeps, keeps>())`.
template <class Body>
void with_keeps(Keeps keeps, const Body& body) {
  if (keeps == Keeps::best) body(std::integral_constant<Keeps, Keeps::best>());
  if (keeps == Keeps::moments) body(std::integral_constant<Keeps, Keeps::moments>());
  if (keeps == Keeps::likelihood) body(std::integral_constant<Keeps, Keeps::likelihood>());
}

class Scan::Method {
 public:
  Method(Context& its_context, const ScanLayout& its_layout, Keeps its_keeps);
  virtual ~Method() = default;

  /// The most templates for one add().
  virtual std::int64_t batch_size() const = 0;
  /// The partners are the terms. The tallies are unwritten while `added` is 0.
  virtual void add(const Batch& templates) = 0;
  Image map_of(int plane) const;

  Context& context;
  const ScanLayout layout;
  const Keeps keeps;
  const Piece tallies;
  int added = 0;
};

/// With FFTW, a tile for each thread.
std::unique_ptr<Scan::Method> host_scan(Context& context, const Image& image, Shape templates, Keeps keeps);
/// With the GPU's fused passes.
std::unique_ptr<Scan::Method> fused_scan(Context& context, const Image& image, Shape templates, Keeps keeps);

}  // namespace imgcache::detail
