#include <imgcache/core/error.hpp>
#include <imgcache/processors/transform.hpp>
#include <string>
#include <vector>

#include "common/operand.hpp"
#include "core/angles.hpp"
#include "device/launch.cuh"
#include "image/batches.hpp"
#include "image/require.hpp"
#include "ops/moved_headers.hpp"

namespace imgcache {
namespace detail {
namespace {

/// In doubles: a float would misplace the pixels far from the centre of a large image.
struct Motion {
  CosSin turn;
  double tx;
  double ty;
  double flip;
  bool copies;  ///< even an identity pose would spread a NaN to its neighbours
};

struct Resample {
  Pixels from;
  const Motion* motions;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Motion motion = motions[site.image];
    if (motion.copies) {
      to[site.flat] = from(site.image, site.x, site.y, 0);
      return;
    }
    const int x = site.x - from.shape.x / 2;
    const int y = site.y - from.shape.y / 2;
    const double u = motion.flip * x - motion.tx;
    const double v = y - motion.ty;
    const CosSin turn = motion.turn;
    to[site.flat] = bilinear(from, site.image, turn.cos * u - turn.sin * v, turn.sin * u + turn.cos * v);
  }
};

}  // namespace
}  // namespace detail

using namespace detail;

Stack transform(Context& context, const Stack& images, std::span<const std::optional<Pose>> poses) {
  require_real("transform", images, 2, 2);
  if (static_cast<std::int64_t>(poses.size()) != images.size()) {
    throw InvalidArgument("transform of " + std::to_string(images.size()) +
                          " images needs a pose for each, not " + std::to_string(poses.size()));
  }
  const Output output{.shape = images.shape(), .scratch_bytes = sizeof(Motion)};
  Stack moved =
      map_stack(context, images, nullptr, output, [&](Step& step, const Batch& batch, const auto& out) {
        std::vector<Motion> motions;
        for (const auto& given : poses.subspan(batch.position, batch.images.count)) {
          const Pose pose = given.value_or(Pose());
          if (!std::isfinite(pose.alpha + pose.tx + pose.ty))
            throw InvalidArgument("transform needs finite poses");
          motions.push_back(
              {cos_sin_degrees(pose.alpha), pose.tx, pose.ty, pose.mirror ? -1.0 : 1.0, !given});
        }
        const Operand operand(step, batch.images, false);
        const auto table = step.scratch<Motion>(batch.images.count);
        step.begin();
        step.upload(table.get(), motions);
        for_each(step.executor(), images.shape(), batch.images.count,
                 Resample{operand.pixels(), table.get(), out.get()});
      });
  derive_headers(moved, images,
                 [poses = std::vector(poses.begin(), poses.end())](Header header, std::int64_t position) {
                   return transformed_header(std::move(header), poses[position]);
                 });
  return moved;
}

Stack transform(Context& context, const Stack& images, std::span<const Pose> poses) {
  return transform(context, images, std::vector<std::optional<Pose>>(poses.begin(), poses.end()));
}

Image transform(Context& context, const Image& image, const Pose& pose) {
  return detail::only_image(transform(context, Stack(image), {&pose, 1}));
}

}  // namespace imgcache
