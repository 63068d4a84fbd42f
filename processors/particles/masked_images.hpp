#pragma once

#include "common/pixels.hpp"
#include "device/executor.hpp"
#include "ops/levels.hpp"
#include "ops/soft_mask.hpp"

// Normalises particles within a mask, and masks them.

namespace imgcache::detail {

/// What becomes an image's zero: the mean within the mask, or the mean of the mask's rim.
enum class Zero { inside, rim };

/// Finds the levels that give each image that zero, and a mean square of 1 within the mask.
void find_levels(const Executor& executor, const Pixels& images, std::int64_t count, Mask mask, Zero zero,
                 Levels* levels);

/// How write_masked() writes an image.
struct Masking {
  Mask mask;
  Shape shape;  ///< at least the image's
  enum class Keeps { inside, outside, all } keeps = Keeps::inside;
  /// Puts the centre pixel first, so that phases are measured from it.
  bool centre_first = false;
  float factor = 1;
};

/// Writes each image normalised and masked.
void write_masked(const Executor& executor, const Pixels& images, std::int64_t count, const Levels* levels,
                  const Masking& masking, float* to);

}  // namespace imgcache::detail
