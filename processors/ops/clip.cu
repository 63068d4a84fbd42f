#include <imgcache/processors/clip.hpp>

#include "common/operand.hpp"
#include "core/checks.hpp"
#include "device/launch.cuh"
#include "image/batches.hpp"
#include "image/image_state.hpp"
#include "image/require.hpp"
#include "image/stack_state.hpp"
#include "ops/moved_headers.hpp"

namespace imgcache {
namespace detail {
namespace {

/// Any corner further out misses the image just as well.
Int3 clamped(Offset corner) {
  const auto clamp = [](std::int64_t at) {
    return static_cast<int>(std::clamp(at, -longest_axis, longest_axis));
  };
  return {clamp(corner.x), clamp(corner.y), clamp(corner.z)};
}

Stack clip_at(Context& context, const Stack& images, Shape shape, Int3 corner) {
  require_real("clip", images);
  Stack clipped =
      map_stack(context, images, nullptr, {shape}, [&](Step& step, const Batch& batch, const auto& out) {
        const Operand operand(step, batch.images, false);
        step.begin();
        copy_region(step.executor(), operand.pixels(), corner, out.get(), shape, batch.images.count);
      });
  derive_headers(clipped, images, [from = images.shape(), shape, corner](Header header) {
    return clipped_header(std::move(header), from, shape, corner);
  });
  return clipped;
}

struct Insert {
  Pixels patches;
  bool one_patch;
  Int3 corner;
  float* images;
  Int3 shape;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Int3 at{site.x + corner.x, site.y + corner.y, site.z + corner.z};
    if (!shape.contains(at.x, at.y, at.z)) return;
    images[((site.image * shape.z + at.z) * shape.y + at.y) * shape.x + at.x] =
        patches(one_patch ? 0 : site.image, site.x, site.y, site.z);
  }
};

void insert(Context& context, const Piece& images, const Piece& patches, Offset corner) {
  Step step(context);
  const auto target = step.modify(images);
  const Operand source(step, patches, false);
  step.begin();
  for_each(
      step.executor(), patches.shape(), images.count,
      Insert{source.pixels(), patches.count == 1, clamped(corner), target.get(), to_int3(images.shape())});
}

}  // namespace
}  // namespace detail

using namespace detail;

Stack clip(Context& context, const Stack& images, Shape shape) {
  detail::check_shape(shape);
  return detail::clip_at(context, images, shape, detail::centred_corner(images.shape(), shape));
}

Stack clip(Context& context, const Stack& images, Shape shape, Offset corner) {
  return detail::clip_at(context, images, shape, detail::clamped(corner));
}

Image clip(Context& context, const Image& image, Shape shape) {
  return detail::only_image(clip(context, Stack(image), shape));
}

Image clip(Context& context, const Image& image, Shape shape, Offset corner) {
  return detail::only_image(clip(context, Stack(image), shape, corner));
}

void insert_clip(Context& context, Image& image, const Image& patch, Offset corner) {
  require_real("insert_clip", image);
  require_real("insert_clip", patch);
  const Piece target = Internals::state(image)->piece_for_writing();
  const Piece source = Internals::state(patch)->piece();
  insert(context, target, source.entry == target.entry ? clone_piece(source) : source, corner);
}

void insert_clip(Context& context, Stack& images, const Stack& patches, Offset corner) {
  require_real("insert_clip", images);
  require_real("insert_clip", patches);
  require_partners("insert_clip", images, patches);
  require_writable(images);
  // Patches of the images' own shape may be among them, and must not change while they are read.
  const Stack sources = patches.shape() == images.shape() ? clip(context, patches, patches.shape()) : patches;
  for_each_batch(context, images, &sources, images.size(), [&](const Batch& batch) {
    insert(context, piece_of(images, batch.position, batch.images.count), batch.partners, corner);
  });
}

}  // namespace imgcache
