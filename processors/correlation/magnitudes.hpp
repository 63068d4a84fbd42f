#pragma once

#include <optional>

#include "common/pixels.hpp"
#include "device/executor.hpp"

namespace imgcache::detail {

/// What decides whether float32 can hold an image's correlation maps. Both are 0 if it is blank or not
/// finite.
struct Magnitude {
  double offset;  ///< the mean, in standard deviations
  double norm;

  /// Then no usual partner makes a map that is lost.
  constexpr bool is_modest() const { return offset <= 2 && (norm == 0 || (norm > 1e-12 && norm < 1e12)); }
};

struct MagnitudePair {
  Magnitude image;
  Magnitude reference;

  /// Fewer than 256 values of float32 would then lie between a perfect match and none.
  constexpr bool rounds_away() const {
    return image.offset > 2 && reference.offset > 2 && image.offset * reference.offset > 0x1p16;
  }
  constexpr bool leaves_range() const {
    const double largest = image.norm * reference.norm;
    return largest > 3e38 || (largest > 0 && largest < 1e-37);
  }
  constexpr bool is_lost() const { return rounds_away() || leaves_range(); }
};

/// Images in linear memory.
struct Measured {
  const float* data;
  Shape shape;
  Domain domain;
  std::int64_t count;
};

/// Of the first image.
void measure_magnitude(const Executor& executor, const Measured& images, Magnitude* to);

/// Unless `lost` holds a pair already, gives it the first whose map is lost. A `shared` magnitude stands
/// for all the references. `pairs` is scratch, one for each image.
void find_lost_map(const Executor& executor, const Measured& images, const Measured& references,
                   std::optional<Magnitude> shared, MagnitudePair* pairs, MagnitudePair* lost);

/// Writes each image less its mean.
void remove_means(const Executor& executor, const Pixels& images, std::int64_t count, float* to);

}  // namespace imgcache::detail
