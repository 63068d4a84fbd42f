#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "io/output_format.hpp"
#include "support/run.hpp"

namespace imgcache::app {

/// What an input holds besides its pixels.
struct Metadata {
  /// Reads the header of every selected image.
  static Metadata of(const Input& input, Run& run);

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
/// file names them.
std::optional<std::string> describe_losses(const Input& input, const Metadata& metadata,
                                           detail::OutputFormat format, bool in_star);

}  // namespace imgcache::app
