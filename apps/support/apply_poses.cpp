#include "support/apply_poses.hpp"

#include <imgcache/processors/transform.hpp>
#include <utility>
#include <vector>

#include "core/angles.hpp"

namespace imgcache::app {
namespace {

void turn_astigmatism(Header& header, const Pose& pose) {
  try {
    auto ctf = header.ctf();
    if (!ctf) return;
    const double turned = ctf->defocus_angle - pose.alpha;
    ctf->defocus_angle = detail::wrap_degrees(2 * (pose.mirror ? -turned : turned)) / 2;
    header.set_ctf(*ctf);
  } catch (const InvalidArgument&) {
    // A CTF that cannot be read is passed on as it is: moving the pixels does not need it.
  }
}

}  // namespace

Stack apply_poses(Context& context, const Stack& particles, std::span<const std::optional<Pose>> poses,
                  const detail::HeaderOverrides& overrides) {
  const std::string pose_key = "xform.align2d";
  std::vector<Pose> motions;
  motions.reserve(poses.size());
  for (const auto& pose : poses) motions.push_back(pose.value_or(Pose()));
  Stack moved = transform(context, particles, motions);

  for (std::int64_t position = 0; position < particles.size(); ++position) {
    Header header = particles.header(position);
    overrides.apply(header);
    if (const auto& pose = poses[position]) {
      header.set(pose_key, to_transform(*pose));
      turn_astigmatism(header, *pose);
    } else {
      // Even an identity pose would spread a NaN to its neighbours.
      moved.set(position, particles[position]);
      header.erase(pose_key);
    }
    moved.set_header(position, std::move(header));
  }
  return moved;
}

}  // namespace imgcache::app
