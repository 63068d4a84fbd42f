#pragma once

#include <array>
#include <cmath>
#include <imgcache/core/header.hpp>
#include <optional>
#include <string_view>

// Attributes that readers, writers and processors share.

namespace imgcache::detail {

/// A Transform: the pose that maps the image onto its reference.
constexpr const char* pose_key = "xform.align2d";

/// Two doubles: x and y of the particle's offset from the centre of its box, in its pixels, as far as it is
/// known. A STAR file's origins give it, negated. Searches are centred on it.
constexpr const char* offset_key = "particle_offset";
/// The same in angstroms, where only the stack's header gave the pixel size, which a user may then correct.
constexpr const char* angstrom_offset_key = "particle_offset_angstroms";

inline void erase_offset(Header& header) {
  for (const char* key : {offset_key, angstrom_offset_key}) header.erase(key);
}

/// True on an image from a format in which y runs upwards, so TIFF output gets its last row first.
constexpr const char* bottom_up_key = "imgcache.bottom_up";

/// A Transform: how EMAN2 turns and shifts a volume in order to project it onto the image.
constexpr const char* projection_key = "xform.projection";

/// Where the first pixel lies, in angstroms.
constexpr std::array<const char*, 3> origin_keys = {"origin_x", "origin_y", "origin_z"};

/// What EMAN HDF says of an image's values.
inline constexpr auto statistics_keys = std::to_array<std::string_view>(
    {"minimum", "maximum", "mean", "sigma", "square_sum", "mean_nonzero", "sigma_nonzero", "all_int"});

constexpr const char* ctf_key = "ctf";

/// What programs write when they know no pixel size.
constexpr double placeholder_pixel_size = 1;

/// Along x (0), y or z; 0 if it is not known. EMAN2 leaves its placeholder on the axes that nobody has set.
inline double pixel_size_along(const Header& header, int axis) {
  const double x = header.pixel_size().value_or(0);
  const double* own = axis == 0 || x == 0 ? nullptr : header.find<double>(axis == 1 ? "apix_y" : "apix_z");
  return own != nullptr && *own > 0 && std::isfinite(*own) && *own != placeholder_pixel_size ? *own : x;
}

inline void erase_pixel_size(Header& header) {
  for (const char* key : {"apix_x", "apix_y", "apix_z"}) header.erase(key);
}

}  // namespace imgcache::detail
