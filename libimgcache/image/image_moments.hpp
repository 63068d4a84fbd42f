#pragma once

#include <vector>

#include "core/moments.hpp"
#include "image/step.hpp"

namespace imgcache::detail {

/// A step's Moments of each of `count` real images. Large images are shared out in segments.
class ImageMoments {
 public:
  ImageMoments(Step& step, Shape shape, std::int64_t count);

  /// The scratch for one image.
  static std::int64_t bytes_for_each(Shape shape);

  /// After Step::begin(). The result is in the step's scratch, until the next call.
  const Moments* find(const float* images) const;
  /// Of the pixels that `includes(PixelPosition)`, which the first must be among. One of the others that is
  /// not finite still makes the mean so. It is defined in image_moments.cuh.
  template <class Region>
  const Moments* find(const float* images, const Region& includes) const;

  static constexpr std::int64_t segment_pixels = 16384;

 private:
  Moments* of_segments() const;
  const Moments* add_segments() const;

  const Step& step_;
  Shape shape_;
  std::int64_t count_;
  std::int64_t segments_;
  Step::Ref<Moments> on_device_;
  mutable std::vector<Moments> on_host_;  ///< for a step that has no scratch
};

}  // namespace imgcache::detail
