#include <algorithm>
#include <imgcache/processors/align.hpp>

#include "align/by_footprint.hpp"
#include "common/require.hpp"
#include "core/angles.hpp"

namespace imgcache {
namespace {

Alignment to_alignment(const detail::Best& best) {
  if (best.status != Status::ok) return {.status = best.status};
  // The shift is the particle's offset, which the pose undoes after the turn: t = -R offset.
  const auto [cos, sin] = detail::cos_sin_degrees(best.angle);
  const double x = best.summit.dx;
  const double y = best.summit.dy;
  const Pose pose{detail::wrap_degrees(best.angle), -(cos * x + sin * y), sin * x - cos * y, best.mirror};
  return {best.reference, pose, std::clamp(best.summit.value, -1.0F, 1.0F)};
}

}  // namespace

std::vector<Alignment> align(Context& context, const Stack& particles, const Stack& references,
                             const AlignOptions& options) {
  detail::require_real("align", particles, 2, 2);
  detail::require_real("align", references, 2, 2);
  detail::require_same_shape("align", particles, references);
  detail::require_shift_limit("align", options.max_shift);
  const Shape shape = particles.shape();
  const std::int64_t max_shift = options.max_shift.value_or(std::min(shape.nx, shape.ny) / 4);
  const auto comparison = detail::compare_by_footprint(context, shape, max_shift, options.mirror);
  std::vector<Alignment> alignments;
  for (const detail::Best& best :
       detail::search(context, particles, references, *comparison, options.progress)) {
    alignments.push_back(to_alignment(best));
  }
  return alignments;
}

Alignment align(Context& context, const Image& particle, const Stack& references,
                const AlignOptions& options) {
  return align(context, Stack(particle), references, options).front();
}

}  // namespace imgcache
