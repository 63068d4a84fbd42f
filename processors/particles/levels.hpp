#pragma once

#include <imgcache/processors/status.hpp>

#include "common/pixels.hpp"
#include "device/executor.hpp"
#include "particles/mask.hpp"

// Frees 2D images of their mean and their scale.

namespace imgcache::detail {

struct Level {
  Status status;
  float pivot;  ///< one of the pixels; taken off first, so that a large mean costs no digits
  float zero;
  float scale;

  /// Zero in an image that is blank or not finite.
  IMGCACHE_INLINE float normalised(float pixel) const {
    return status == Status::ok ? (pixel - pivot - zero) * scale : 0.0F;
  }
};

/// What becomes an image's zero: the mean within the mask, or the mean of the mask's rim.
enum class Zero { inside, rim };

/// Finds the levels that give each image that zero, and a mean square of 1 within the mask.
void find_levels(const Executor& executor, const Pixels& images, std::int64_t count, Mask mask, Zero zero,
                 Level* levels);

/// How isolate() writes an image.
struct Isolation {
  Mask mask;
  Shape shape;  ///< at least the image's
  enum class Keeps { inside, outside, all } keeps = Keeps::inside;
  /// Puts the centre pixel first, so that phases are measured from it.
  bool centre_first = false;
  float factor = 1;
};

/// Writes each image normalised and masked.
void isolate(const Executor& executor, const Pixels& images, std::int64_t count, const Level* levels,
             const Isolation& isolation, float* to);

}  // namespace imgcache::detail
