#include "ops/moved_headers.hpp"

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

/// Applies `change(x, y)` to the particle's offset, if there is one.
template <class Change>
void change_offset(Header& header, const Change& change) {
  const auto apply = [&](const auto* offset) {
    if (offset == nullptr || offset->size() != 2) return false;
    header.set(offset_key, change(static_cast<double>(offset->front()), static_cast<double>(offset->back())));
    return true;
  };
  if (!apply(header.find<std::vector<double>>(offset_key)))
    apply(header.find<std::vector<std::int64_t>>(offset_key));
}

/// The centre pixel is now the one that was (x, y) from it.
void move_centre(Header& header, double x, double y) {
  if (x == 0 && y == 0) return;
  header.erase(angstrom_offset_key);
  change_offset(header, [&](double old_x, double old_y) { return std::vector{old_x - x, old_y - y}; });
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

Header shifted_header(Header header, const Shift& by) {
  move_centre(header, -by.dx, -by.dy);
  return header;
}

double first_pixel_shift(std::int64_t from, std::int64_t to) {
  const std::int64_t scaled = from / 2 * to - to / 2 * from;
  return static_cast<double>(scaled) / static_cast<double>(to);
}

Header resampled_header(Header header, Shape from, Shape to) {
  const auto ratio = [](std::int64_t a, std::int64_t b) {
    return static_cast<double>(a) / static_cast<double>(b);
  };
  const double x = ratio(from.nx, to.nx);
  const double y = ratio(from.ny, to.ny);
  const std::optional<double> size = header.pixel_size();
  for (const auto& [length_key, origin_key, size_key, before, after] :
       {std::tuple{"nx", "origin_x", "apix_x", from.nx, to.nx},
        {"ny", "origin_y", "apix_y", from.ny, to.ny},
        {"nz", "origin_z", "apix_z", from.nz, to.nz}}) {
    if (header.contains(length_key)) header.set(length_key, after);
    if (const auto* origin = header.find<double>(origin_key))
      header.set(origin_key, *origin + first_pixel_shift(before, after) * size.value_or(1));
    if (size) header.set(size_key, *size * (before > 1 ? ratio(before, after) : x));
  }
  change_offset(header, [&](double old_x, double old_y) { return std::vector{old_x / x, old_y / y}; });
  if (x != y) header.erase(angstrom_offset_key);
  if (const auto* pose = header.find<Transform>(pose_key)) {
    Transform scaled = *pose;
    for (const int row : {0, 4, 8}) scaled.matrix[row + 3] /= static_cast<float>(x);
    // A rotation does not survive a stretch.
    std::abs(y / x - 1) < 0.01 ? header.set(pose_key, scaled) : header.erase(pose_key);
  }
  return header;
}

}  // namespace imgcache::detail
