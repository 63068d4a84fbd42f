#pragma once

// Attributes that readers, writers and processors share.

namespace imgcache::detail {

/// A Transform: the pose that maps the image onto its reference.
constexpr const char* pose_key = "xform.align2d";

/// Two doubles: x and y of the particle's offset from the centre of its box, in its pixels, as far as it is
/// known. A STAR file's origins give it, negated. Searches are centred on it.
constexpr const char* offset_key = "particle_offset";

/// The mark of an image's order of rows, which images that are made from it keep.
constexpr const char* bottom_up_key = "imgcache.bottom_up";

}  // namespace imgcache::detail
