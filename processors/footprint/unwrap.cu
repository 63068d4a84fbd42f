#include "footprint/unwrap.cuh"

#include "image/batches.hpp"
#include "image/require.hpp"

namespace imgcache {

using namespace detail;

Stack unwrap(Context& context, const Stack& images, const UnwrapOptions& options) {
  require_real("unwrap", images, 2, 2);
  const PolarGrid grid(images.shape(), options);
  return map_stack(context, images, nullptr, {grid.shape},
                   [&](Step& step, const Batch& batch, const auto& out) {
                     const Operand operand(step, batch.images, options.texture);
                     const auto directions = step.scratch<Complex>(grid.shape.nx);
                     step.begin();
                     unwrap_images(step.executor(), operand.pixels(), batch.images.count, grid,
                                   directions.get(), out.get());
                   });
}

Image unwrap(Context& context, const Image& image, const UnwrapOptions& options) {
  return detail::only_image(unwrap(context, Stack(image), options));
}

}  // namespace imgcache
