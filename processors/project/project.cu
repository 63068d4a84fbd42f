#include <imgcache/core/error.hpp>
#include <imgcache/processors/project.hpp>

#include "common/operand.hpp"
#include "common/turns.hpp"
#include "core/header_keys.hpp"
#include "device/launch.cuh"
#include "fft/plans.hpp"
#include "image/batches.hpp"
#include "image/image_state.hpp"
#include "image/stack_state.hpp"
#include "project/slices.hpp"
#include "project/symmetry.hpp"

namespace imgcache {
namespace detail {
namespace {

struct CutSlices {
  SliceSampler sampler;
  const ViewAxes* views;
  int side;
  Complex* slices;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int y = signed_index(site.y, side);
    const float each = 1 / static_cast<float>(side);
    Complex value =
        sampler(views[site.image], static_cast<float>(site.x) * each, static_cast<float>(y) * each);
    if (2 * site.x == side || 2 * site.y == side) value.im = 0;  // Nyquist's frequency has no phase
    slices[site.flat] = value * (each * each);
  }
};

/// Cuts the map's box from images whose centre is on pixel 0.
struct CentreProjections {
  const float* squares;
  int side;
  Int3 centre;
  float* projections;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    projections[site.flat] =
        squares[(site.image * side + wrap(site.y - centre.y, side)) * side + wrap(site.x - centre.x, side)];
  }
};

Transform projection_matrix(const ViewAxes& view) {
  const Vector3 z = cross({view.x[0], view.x[1], view.x[2]}, {view.y[0], view.y[1], view.y[2]});
  Transform transform;
  for (std::size_t i = 0; i < 3; ++i) {
    transform.matrix[i] = view.x[i];
    transform.matrix[4 + i] = view.y[i];
    transform.matrix[8 + i] = static_cast<float>(z[i]);
  }
  return transform;
}

}  // namespace
}  // namespace detail

using namespace detail;

struct Projector::State {
  Context& context;
  MapSpectrum spectrum;
  Shape map;
  Header header;
};

Projector::Projector(Context& context, const Image& map)
    : state_(std::make_shared<State>(
          State{context, MapSpectrum(context, map), map.shape(), basic_header(map.header())})) {}

Stack Projector::project(std::span<const Orientation> orientations) const {
  Context& context = state_->context;
  const MapSpectrum& spectrum = state_->spectrum;
  const auto views = std::make_shared<std::vector<ViewAxes>>();
  for (const Orientation& orientation : orientations) {
    if (!std::isfinite(orientation.rot + orientation.tilt + orientation.psi))
      throw InvalidArgument("project: the angles of orientation " + std::to_string(views->size()) +
                            " are not finite");
    views->push_back(view_axes(orientation));
  }

  // In a square of the longest side, a long map does not wrap when it is turned.
  const Shape map = state_->map;
  const Shape shape{map.nx, map.ny};
  const auto stretched = [](std::int64_t voxels, double stretch) -> std::int64_t {
    return std::llround(static_cast<double>(voxels) * stretch);
  };
  const std::int64_t side = std::max(
      {map.nx, map.ny, stretched(map.ny, spectrum.stretch_y), stretched(map.nz, spectrum.stretch_z)});
  const Shape square{side, side};

  const auto& store = state_of(context).store;
  auto result = std::make_shared<StackState>(store, shape, Domain::real, std::ssize(*views));
  const std::int64_t limit =
      std::min(chunk_images(*store, shape, Domain::real), batch_limit(context, 3 * spectrum_bytes(square)));
  in_batches(context, result->size, limit, [&](std::int64_t first, std::int64_t count) {
    const Piece piece = new_piece(store, shape, Domain::real, count);
    Step step(context);
    const auto locked = step.read(spectrum.piece);
    const auto out = step.overwrite(piece);
    const auto axes = step.scratch<ViewAxes>(count);
    const auto slices = step.scratch<Complex>(count * spectrum_shape(square).size());
    const auto squares = step.scratch<float>(count * square.size());
    const InverseFft inverse(step, square, count);
    step.begin();
    step.copy_and_wait(axes.get(), &(*views)[first], bytes_of<ViewAxes>(count));
    for_each(step.executor(), spectrum_shape(square), count,
             CutSlices{spectrum.sampler(locked), axes.get(), static_cast<int>(side), slices.get()});
    inverse(slices.get(), squares.get());
    for_each(step.executor(), shape, count,
             CentreProjections{squares.get(), static_cast<int>(side), centre_of(shape), out.get()});
    result->place(first, piece);
  });

  auto projections = Internals::make<Stack>(std::move(result));
  derive_headers(projections, projections,
                 [views, common = state_->header](const Header& /*none*/, std::int64_t position) {
                   Header header = common;
                   header.set(projection_key, projection_matrix((*views)[position]));
                   return header;
                 });
  return projections;
}

Stack project(Context& context, const Image& map, std::span<const Orientation> orientations) {
  return Projector(context, map).project(orientations);
}

}  // namespace imgcache
