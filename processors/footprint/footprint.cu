#include <string>

#include "correlation/magnitudes.hpp"
#include "footprint/footprinter.hpp"
#include "footprint/lags.cuh"
#include "footprint/unwrap.cuh"
#include "image/batches.hpp"
#include "image/require.hpp"

namespace imgcache {
namespace detail {
namespace {

/// Reads the centred autocorrelation, less its edge mean and clipped, without that map being written.
struct ClippedMap {
  Autocorrelation<Pixels> centred;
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

struct UnwrapWithin {
  Autocorrelation<Pixels> map;
  const float* edge_means;
  const Complex* directions;
  float first_radius;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Int3 n = map.map.shape;
    const float* const pixels = map.map.data + site.image * n.size();
    const auto sample = [&](const auto& at_lag) {
      return sample_within(at_lag, directions[site.x], first_radius + static_cast<float>(site.y),
                           edge_means[site.image]);
    };
    const float reach = first_radius + static_cast<float>(site.y + 2);
    const bool folds =
        n.size() != map.shape.size() && reach > static_cast<float>(std::min(map.shape.x - map.image_shape.x,
                                                                            map.shape.y - map.image_shape.y));
    to[site.flat] = folds ? sample([&](int x, int y) { return map.at_lag(site.image, x, y, 0); })
                          : sample([&](int x, int y) { return pixels[y * n.x + (x < 0 ? x + n.x : x)]; });
  }
};

}  // namespace

FootprintGeometry::FootprintGeometry(Shape its_image, const FootprintOptions& options)
    : image(its_image), padded(image), clipped(image) {
  if (!options.circular) {
    const bool volume = image.rank() == 3;
    const std::int64_t margin = std::max<std::int64_t>((7 * image.nx / 4 / 8 * 8 - image.nx) / 2, 0);
    padded = {image.nx + 2 * margin, image.ny + 2 * margin, volume ? image.nz + 2 * margin : 1};
    clipped = {3 * image.nx / 2, 3 * image.ny / 2, 3 * image.nz / 2};
  }
  if (options.unwrap && image.rank() == 2) grid.emplace(clipped, UnwrapOptions{});
}

bool FootprintGeometry::rings_lie_within() const {
  return grid && 2 * (grid->first_radius + grid->shape.ny + 1) <=
                     std::min({padded.nx, padded.ny, clipped.nx, clipped.ny});
}

Footprinter::Footprinter(Step& step, const FootprintGeometry& geometry, std::int64_t count, bool texture)
    : step_(step),
      geometry_(geometry),
      count_(count),
      choice_(texture ? KernelChoice()
                      : choose_kernels(step.executor(), {.shape = geometry.padded,
                                                         .count = count,
                                                         .unpadded = geometry.image,
                                                         .ends_in_block = geometry.rings_lie_within()})),
      map_shape_(choice_.is_tuned() ? Shape{choice_.problem.nx(), choice_.problem.ny()} : geometry.padded),
      maps_(step.scratch<float>(in_blocks() ? 0 : count * map_shape_.size())),
      spectra_(step.scratch<Complex>(choice_.kind == KernelChoice::Kind::tiles
                                         ? tile_scratch(step.executor(), choice_.problem, false)
                                         : 0)),
      edge_means_(step.scratch<float>(count)),
      directions_(step.scratch<Complex>(geometry.result().nx)) {
  if (!choice_.is_tuned()) correlator_.emplace(step, MapTask{geometry.padded, Domain::real, count});
}

// An autocorrelation does not depend on where in the margin the image lies.
MapProblem Footprinter::problem_for(const Pixels& images) const {
  MapProblem problem = choice_.problem;
  problem.images = images.data;
  problem.image_shape = images.shape;
  problem.maps = maps_.get();

  return problem;
}

void Footprinter::correlate(const Pixels& images) const {
  if (!correlator_) return correlate_in_tiles(step_.executor(), problem_for(images), spectra_.get());
  copy_region(step_.executor(), images, {}, maps_.get(), map_shape_, count_);
  correlator_->run(maps_.get(), nullptr, false, maps_.get());
}

void Footprinter::run(const Pixels& images, float* to) const {
  const Executor& executor = step_.executor();
  const Shape padded = geometry_.padded;
  const std::optional<PolarGrid>& grid = geometry_.grid;
  const bool within = geometry_.rings_lie_within();
  if (grid && within) fill_phases(executor, directions_.get(), grid->shape.nx, 1, 1, grid->steps_per_turn);
  if (in_blocks())
    return footprints_in_blocks(executor, problem_for(images), geometry_, directions_.get(), to);

  correlate(images);
  const Autocorrelation<Pixels> centred{{maps_.get(), to_int3(map_shape_)}, to_int3(padded), images.shape};
  for_each_team(executor, count_, 64 * padded.nx,
                EdgeMean<Autocorrelation<Pixels>>{centred, edge_means_.get()});
  if (grid && within) {
    return for_each(executor, grid->shape, count_,
                    UnwrapWithin{centred, edge_means_.get(), directions_.get(),
                                 static_cast<float>(grid->first_radius), to});
  }
  const ClippedMap map{centred, edge_means_.get(), to_int3(geometry_.clipped),
                       centred_corner(padded, geometry_.clipped)};
  if (geometry_.grid) {
    unwrap_images(executor, map, count_, *geometry_.grid, directions_.get(), to);
  } else {
    for_each(executor, geometry_.clipped, count_, WriteMap{map, to});
  }
}

}  // namespace detail

using namespace detail;

Stack footprint(Context& context, const Stack& images, const FootprintOptions& options) {
  require_real("footprint", images, 2, 3);
  const FootprintGeometry geometry(images.shape(), options);
  const std::string kind = (options.circular ? "circular footprint " : "padded footprint ") +
                           std::string(geometry.grid ? "" : "map ");
  const Output output{.shape = geometry.result(), .scratch_bytes = geometry.scratch_bytes()};
  return map_stack(context, images, nullptr, output, [&](Step& step, const Batch& batch, const auto& out) {
    const Piece& piece = batch.images;
    const Operand operand(step, piece, options.texture);
    const Footprinter footprinter(step, geometry, piece.count, options.texture);
    const auto levelled = step.scratch<float>(options.circular ? piece.size() : 0);
    step.begin();

    const std::string key = kind + std::to_string(piece.first) + "+" + std::to_string(piece.count);
    if (step.recall(operand.memory(), key, out.get())) return;
    // The mean adds only a constant to a circular map, but a large one would round the rest away.
    if (options.circular) remove_means(step.executor(), operand.pixels(), piece.count, levelled.get());
    footprinter.run(options.circular ? Pixels{levelled.get(), to_int3(piece.shape())} : operand.pixels(),
                    out.get());
    step.remember(operand.memory(), key, out.get(), piece.count * output.shape.size());
  });
}

Image footprint(Context& context, const Image& image, const FootprintOptions& options) {
  return detail::only_image(footprint(context, Stack(image), options));
}

}  // namespace imgcache
