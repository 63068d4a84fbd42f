#include <imgcache/image/map_pixels.hpp>
#include <imgcache/processors/mask.hpp>

#include "image/require.hpp"
#include "ops/soft_mask.hpp"

namespace imgcache {
namespace detail {
namespace {

struct Masked {
  Int3 centre;
  Mask mask;

  IMGCACHE_INLINE float operator()(float pixel, const PixelPosition& at) const {
    const float weight = mask(static_cast<float>(at.x - centre.x), static_cast<float>(at.y - centre.y),
                              static_cast<float>(at.z - centre.z));
    return weight > 0 ? pixel * weight : 0.0F;
  }
};

}  // namespace
}  // namespace detail

Stack mask(Context& context, const Stack& images, const MaskOptions& options) {
  using namespace detail;
  require_real("mask", images);
  require_positive("mask", "the diameter", options.diameter);
  require_positive("mask", "the edge", options.edge);
  Mask circle = soft_mask(options.diameter.value_or(widest_mask(images.shape())));
  if (options.edge) circle.edge = static_cast<float>(*options.edge);
  return map_pixels(context, images, Masked{centre_of(images.shape()), circle});
}

Image mask(Context& context, const Image& image, const MaskOptions& options) {
  return detail::only_image(mask(context, Stack(image), options));
}

}  // namespace imgcache
