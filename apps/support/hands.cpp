#include "support/hands.hpp"

#include <algorithm>
#include <imgcache/processors/transform.hpp>

#include "core/header_keys.hpp"
#include "core/pose_algebra.hpp"

namespace imgcache::app {
namespace {

bool differ_in_order(const Input& tiff, const Input& other) {
  return tiff.file.reader().info().tiff_rows == TiffRows::top &&
         other.whole.header(0).contains(detail::bottom_up_key);
}

}  // namespace

std::optional<Stack> reversed_references(Run& run, const Input& particles, const Input& references,
                                         AlignOptions search) {
  if (!differ_in_order(particles, references) && !differ_in_order(references, particles)) return std::nullopt;
  constexpr std::int64_t most_tried = 64;
  search.mirror = true;
  Aligner aligner(run.context(), particles.whole, references.images, search);
  std::int64_t lead = 0;  // of those that fit as they are, over twice the others
  for (const Alignment& found :
       aligner.align(particles.whole.slice(0, std::min(particles.total, most_tried)))) {
    if (found.status == Status::ok) lead += found.pose.mirror ? -2 : 1;
  }
  if (lead > 0) return std::nullopt;
  run.note(references.path,
           "is compared with its rows reversed, as RELION would see it beside the particles");
  const std::vector reversals(references.images.size(), detail::row_reversal(references.images.shape().ny));
  return transform(run.context(), references.images, reversals);
}

}  // namespace imgcache::app
