#include "transform/moved_headers.hpp"

#include <tuple>

#include "core/angles.hpp"
#include "core/header_keys.hpp"

namespace imgcache::detail {
namespace {

void turn_astigmatism(Header& header, const Pose& pose) {
  try {
    auto ctf = header.ctf();
    if (!ctf) return;
    const double turned = ctf->defocus_angle - pose.alpha;
    ctf->defocus_angle = wrap_degrees(2 * (pose.mirror ? -turned : turned)) / 2;
    header.set_ctf(*ctf);
  } catch (const InvalidArgument&) {
    // A CTF that cannot be read is passed on as it is: moving the pixels does not need it.
  }
}

/// The centre pixel is now the one that was (x, y) from it.
void move_centre(Header& header, int x, int y) {
  if (x != 0 || y != 0) header.erase(angstrom_offset_key);
  if (const auto* offset = header.find<std::vector<double>>(offset_key);
      offset != nullptr && offset->size() == 2)
    header.set(offset_key, std::vector{offset->front() - x, offset->back() - y});
  if (const auto* pose = header.find<Transform>(pose_key)) {
    Transform moved = *pose;
    for (const int row : {0, 4}) {
      moved.matrix[row + 3] +=
          pose->matrix[row] * static_cast<float>(x) + pose->matrix[row + 1] * static_cast<float>(y);
    }
    header.set(pose_key, moved);
  }
}

}  // namespace

Header transformed_header(Header header, const std::optional<Pose>& pose) {
  if (!pose) {
    header.erase(pose_key);
    return header;
  }
  header.set(pose_key, to_transform(*pose));
  erase_offset(header);  // the pose has put the particle on its reference
  turn_astigmatism(header, *pose);
  return header;
}

Header clipped_header(Header header, Shape from, Shape to, Int3 corner) {
  for (const auto& [length_key, origin_key, length, first] : {std::tuple{"nx", "origin_x", to.nx, corner.x},
                                                              {"ny", "origin_y", to.ny, corner.y},
                                                              {"nz", "origin_z", to.nz, corner.z}}) {
    if (header.contains(length_key)) header.set(length_key, length);
    if (const auto* origin = header.find<double>(origin_key))
      header.set(origin_key, *origin + first * header.pixel_size().value_or(1));
  }
  const Int3 centred = centred_corner(from, to);
  move_centre(header, corner.x - centred.x, corner.y - centred.y);
  return header;
}

}  // namespace imgcache::detail
