#include <imgcache/image/map_pixels.hpp>
#include <imgcache/image/select.hpp>
#include <imgcache/processors/mask.hpp>

#include "image/require.hpp"
#include "ops/optics.hpp"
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

using namespace detail;

Stack mask(Context& context, const Stack& images, const MaskOptions& options) {
  require_real("mask", images);
  require_positive("mask", "the diameter", options.diameter);
  require_positive("mask", "the edge", options.edge);
  const auto masked = [&](const Stack& some, double unit) {
    Mask circle = soft_mask(options.diameter ? *options.diameter / unit : widest_mask(some.shape()));
    if (options.edge) circle.edge = static_cast<float>(*options.edge / unit);
    return map_pixels(context, some, Masked{centre_of(some.shape()), circle});
  };
  if (!options.angstroms || images.empty()) return masked(images, 1);
  const std::vector<double> sizes = pixel_sizes("mask", images);
  if (sizes.size() == 1) return masked(images, sizes.front());
  return map_batches(context, images, [&](const Stack& batch, std::int64_t position) {
    std::vector<Stack> parts;
    parts.reserve(batch.size());
    for (std::int64_t i = 0; i < batch.size(); ++i)
      parts.push_back(masked(batch.slice(i, i + 1), sizes[position + i]));
    return concatenate(context, parts);
  });
}

Image mask(Context& context, const Image& image, const MaskOptions& options) {
  return detail::only_image(mask(context, Stack(image), options));
}

}  // namespace imgcache
