#pragma once

#include <imgcache/core/header.hpp>

#include "io/tiff/description.hpp"

namespace imgcache::detail {

/// What our own TIFF file says of its pages.
struct TiffHeading {
  std::string description;
  double unit = angstroms_per_centimetre;  ///< of its resolution
  std::int64_t interleaved_channels = 1;   ///< among the sections of a volume
};

/// ImageJ's description where that can tell the scale and the axes, and otherwise tifffile's. Both also tell
/// that the top row comes first. The axes count only if they fit `count`.
TiffHeading describe_tiff(std::vector<Axis> axes, std::int64_t count, Shape shape, const Header& first,
                          PixelType type, TiffRows rows);

}  // namespace imgcache::detail
