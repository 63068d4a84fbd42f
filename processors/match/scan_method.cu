#include "device/launch.cuh"
#include "image/image_state.hpp"
#include "match/scan_method.hpp"

namespace imgcache::detail {
namespace {

/// Makes one of the maps from the tallies.
struct ReadTallies {
  const float* tallies;
  ScanLayout layout;
  Keeps keeps;
  int plane;
  float count;
  float* map;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int x = layout.transposed ? site.y : site.x;
    const int y = layout.transposed ? site.x : site.y;
    const std::int64_t line = std::int64_t{x / layout.x.kept} * layout.y.side + y;
    const float* const best = tallies + line * layout.x.length + x % layout.x.kept;
    const float value = best[plane * layout.plane()];
    if (keeps == Keeps::likelihood && plane == 2) {
      map[site.flat] = *best + std::log(value);
    } else {
      map[site.flat] = plane == 3 ? std::sqrt(value / count) : value;
    }
  }
};

}  // namespace

Scan::Method::Method(Context& its_context, const ScanLayout& its_layout, Keeps its_keeps)
    : context(its_context),
      layout(its_layout),
      keeps(its_keeps),
      tallies(new_piece(state_of(context).store, {layout.x.length, layout.lines()}, Domain::real,
                        planes_of(keeps))) {}

Image Scan::Method::map_of(int plane) const {
  const Shape shape =
      layout.transposed ? Shape{layout.y.side, layout.x.side} : Shape{layout.x.side, layout.y.side};
  const Piece map = new_piece(state_of(context).store, shape, Domain::real, 1);
  Step step(context);
  const auto from = step.read(tallies);
  const auto to = step.overwrite(map);
  step.begin();
  for_each(step.executor(), shape, 1,
           ReadTallies{from.get(), layout, keeps, plane, static_cast<float>(added), to.get()});
  return make_image(map);
}

}  // namespace imgcache::detail
