#include <string>

#include "common/batches.hpp"
#include "common/edge_mean.cuh"
#include "common/require.hpp"
#include "footprint/footprinter.hpp"
#include "footprint/unwrap.cuh"

namespace imgcache {
namespace detail {
namespace {

/// Reads the centred autocorrelation, less its edge mean and clipped, without that map being written.
struct ClippedMap {
  Rolled centred;
  const float* edge_means;
  Int3 shape;
  Int3 corner;

  IMGCACHE_PORTABLE float operator()(std::int64_t image, int x, int y, int z) const {
    const Int3 at{x + corner.x, y + corner.y, z + corner.z};
    return centred.shape.contains(at.x, at.y, at.z) ? centred(image, at.x, at.y, at.z) - edge_means[image]
                                                    : 0.0F;
  }
};

struct WriteMap {
  ClippedMap map;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    to[site.flat] = map(site.image, site.x, site.y, site.z);
  }
};

}  // namespace

FootprintGeometry::FootprintGeometry(Shape image, const FootprintOptions& options)
    : padded(image), clipped(image) {
  if (!options.circular) {
    const bool volume = image.rank() == 3;
    const std::int64_t margin = std::max<std::int64_t>((7 * image.nx / 4 / 8 * 8 - image.nx) / 2, 0);
    padded = {image.nx + 2 * margin, image.ny + 2 * margin, volume ? image.nz + 2 * margin : 1};
    clipped = {3 * image.nx / 2, 3 * image.ny / 2, 3 * image.nz / 2};
  }
  if (options.unwrap && image.rank() == 2) grid.emplace(clipped, UnwrapOptions{});
}

Footprinter::Footprinter(Step& step, const FootprintGeometry& geometry, std::int64_t count)
    : step_(step),
      geometry_(geometry),
      count_(count),
      maps_(step.scratch<float>(count * geometry.padded.size())),
      edge_means_(step.scratch<float>(count)),
      directions_(step.scratch<Complex>(geometry.result().nx)),
      correlator_(step, geometry.padded, Domain::real, count) {}

void Footprinter::run(const Pixels& images, float* to) const {
  const Executor& executor = step_.executor();
  const Shape padded = geometry_.padded;
  // An autocorrelation does not depend on where in the margin the image lies.
  copy_region(executor, images, {}, maps_.get(), padded, count_);
  correlator_.run(maps_.get(), {}, maps_.get());

  const Rolled centred({maps_.get(), to_int3(padded)}, centre_of(padded));
  for_each_team(executor, count_, 4 * padded.nx, EdgeMean<Rolled>{centred, edge_means_.get()});
  const ClippedMap map{centred, edge_means_.get(), to_int3(geometry_.clipped),
                       centred_corner(padded, geometry_.clipped)};
  if (geometry_.grid) {
    unwrap_images(executor, map, count_, *geometry_.grid, directions_.get(), to);
  } else {
    for_each(executor, geometry_.clipped, count_, WriteMap{map, to});
  }
}

}  // namespace detail

Stack footprint(Context& context, const Stack& images, const FootprintOptions& options) {
  using namespace detail;
  require_real("footprint", images, 2, 3);
  const FootprintGeometry geometry(images.shape(), options);
  const std::string kind = (options.circular ? "circular footprint " : "padded footprint ") +
                           std::string(geometry.grid ? "" : "map ");
  const Output output{.shape = geometry.result(), .scratch_bytes = geometry.scratch_bytes()};
  return map_stack(context, images, nullptr, output, [&](Step& step, const Batch& batch, const auto& out) {
    const Piece& piece = batch.images;
    const Operand operand(step, piece, options.texture);
    const Footprinter footprinter(step, geometry, piece.count);
    step.begin();

    const std::string key = kind + std::to_string(piece.first) + "+" + std::to_string(piece.count);
    if (step.recall(operand.memory(), key, out.get())) return;
    footprinter.run(operand.pixels(), out.get());
    step.remember(operand.memory(), key, out.get(), piece.count * output.shape.size());
  });
}

Image footprint(Context& context, const Image& image, const FootprintOptions& options) {
  return detail::only_image(footprint(context, Stack(image), options));
}

}  // namespace imgcache
