#pragma once

#include <functional>
#include <imgcache/image/context.hpp>
#include <optional>
#include <vector>

#include "common/pixels.hpp"
#include "image/step.hpp"

namespace imgcache::detail {

/// An image of what a camera gives again and again, with what is known of its pixels.
struct Exposure {
  const float* values;
  const float* gain;     ///< may be null
  const float* defects;  ///< may be null
  Int3 shape;

  IMGCACHE_INLINE std::int64_t at(int x, int y) const { return std::int64_t{y} * shape.x + x; }
  IMGCACHE_INLINE float factor(int x, int y) const { return gain != nullptr ? gain[at(x, y)] : 1; }
  IMGCACHE_INLINE float operator()(int x, int y) const { return values[at(x, y)] * factor(x, y); }
  IMGCACHE_INLINE bool works(int x, int y) const {
    return shape.contains(x, y, 0) && factor(x, y) > 0 && factor(x, y) < INFINITY &&
           (defects == nullptr || defects[at(x, y)] == 0);
  }
};

/// The same between steps.
struct ExposureImages {
  Piece values;
  std::optional<Image> gain{};
  std::optional<Image> defects{};

  /// Reads them in a step. Call the result once that has begun.
  std::function<Exposure()> read(Step& step) const;
};

struct PixelLevel {
  float sum = 0;
  float count = 0;

  IMGCACHE_PORTABLE PixelLevel operator+(const PixelLevel& other) const {
    return {sum + other.sum, count + other.count};
  }
  IMGCACHE_PORTABLE float mean() const { return count > 0 ? sum / count : 0; }
};

/// A bit for each pixel. A word covers some rows of one column.
struct HotMap {
  static constexpr int word_rows = 32;

  const std::uint32_t* words;
  int width;

  IMGCACHE_INLINE bool operator()(int x, int y) const {
    return (words[std::int64_t{y / word_rows} * width + x] >> (y % word_rows) & 1) != 0;
  }
};

struct HotPixels {
  enum class Of { lapse, movie };
  static constexpr Shape tile{128, HotMap::word_rows};

  Piece map;  ///< a HotMap's words
  bool any = false;
  std::vector<PixelLevel> levels;  ///< of the pixels that work, in tiles

  /// It does not wait for work that was enqueued later.
  std::vector<Offset> list(Context& context) const;
};

/// A pixel is hot if it stands 6 sigma above its surroundings, and more abruptly than the specimen could. In
/// a movie's sum, whole clusters are found, and dead pixels too.
HotPixels find_hot_pixels(Context& context, const ExposureImages& exposure, HotPixels::Of images);

}  // namespace imgcache::detail
