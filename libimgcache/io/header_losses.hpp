#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "io/format.hpp"
#include "io/output_format.hpp"

namespace imgcache::detail {

/// What an input holds besides its pixels.
struct Metadata {
  /// From `header_at(position)` of every image.
  static Metadata of(std::int64_t count, const std::function<Header(std::int64_t)>& header_at);

  bool mixes_pixel_sizes = false;
  bool has_poses = false;
  bool has_views = false;  ///< orientations in 3D
  bool has_mirrors = false;
  bool has_ctfs = false;
  bool lacks_ctfs = false;           ///< some image has none
  std::set<std::string> attributes;  ///< the other keys, less those that only describe the pixels

  bool star_holds_poses() const { return (has_poses || has_views) && !has_mirrors; }
  bool star_holds_ctfs() const { return has_ctfs && !lacks_ctfs; }
};

/// The note on what is dropped when the images go to `format`, if anything is. With `in_star`, a new STAR
/// file names them. `reader` is null for images that are from no file.
std::optional<std::string> describe_losses(const Reader* reader, const Metadata& metadata,
                                           OutputFormat format, bool in_star);

}  // namespace imgcache::detail
