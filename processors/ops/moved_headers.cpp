#include "ops/moved_headers.hpp"

#include <array>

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
  if (const auto* projection = header.find<Transform>(projection_key)) {
    Transform moved = *projection;
    moved.matrix[3] -= static_cast<float>(x);
    moved.matrix[7] -= static_cast<float>(y);
    header.set(projection_key, moved);
  }
}

/// The first pixel is now the one that was this many from it. A map that states no origin lies at 0.
void move_origin(Header& header, Shape shape, const std::array<double, 3>& pixels) {
  const bool is_map = shape.rank() == 3 && header.pixel_size() && pixels != std::array<double, 3>{};
  for (int axis = 0; axis < 3; ++axis) {
    const auto* origin = header.find<double>(origin_keys[axis]);
    const double size = header.pixel_size() ? pixel_size_along(header, axis) : 1;
    if (origin != nullptr || is_map)
      header.set(origin_keys[axis], (origin != nullptr ? *origin : 0) + pixels[axis] * size);
  }
}

void set_lengths(Header& header, Shape shape) {
  for (const auto& [key, length] : {std::pair{"nx", shape.nx}, {"ny", shape.ny}, {"nz", shape.nz}}) {
    if (header.contains(key)) header.set(key, length);
  }
}

/// EMAN2's string repeats the pixel size, so it is made anew when it is written.
void parse_ctf_string(Header& header) {
  if (header.find<std::string>(ctf_key) == nullptr) return;
  try {
    if (const auto ctf = header.ctf()) header.set_ctf(*ctf);
  } catch (const InvalidArgument&) {  // NOLINT(bugprone-empty-catch): it is passed on as it is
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
  set_lengths(header, to);
  move_origin(header, from, {1.0 * corner.x, 1.0 * corner.y, 1.0 * corner.z});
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
  set_lengths(header, to);
  move_origin(header, from,
              {first_pixel_shift(from.nx, to.nx), first_pixel_shift(from.ny, to.ny),
               first_pixel_shift(from.nz, to.nz)});
  if (const auto size = header.pixel_size()) {
    header.set("apix_y", from.ny > 1 ? pixel_size_along(header, 1) * y : *size * x);
    header.set("apix_z", from.nz > 1 ? pixel_size_along(header, 2) * ratio(from.nz, to.nz) : *size * x);
    header.set("apix_x", *size * x);
    parse_ctf_string(header);
  }
  change_offset(header, [&](double old_x, double old_y) { return std::vector{old_x / x, old_y / y}; });
  if (x != y) header.erase(angstrom_offset_key);
  for (const char* key : {pose_key, projection_key}) {
    const auto* transform = header.find<Transform>(key);
    if (transform == nullptr) continue;
    Transform scaled = *transform;
    for (const int row : {0, 4, 8}) scaled.matrix[row + 3] /= static_cast<float>(x);
    // A rotation does not survive a stretch.
    std::abs(y / x - 1) < 0.01 ? header.set(key, scaled) : header.erase(key);
  }
  return header;
}

}  // namespace imgcache::detail
