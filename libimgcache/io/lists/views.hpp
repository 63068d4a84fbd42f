#pragma once

#include <imgcache/core/header.hpp>
#include <optional>

#include "core/header_keys.hpp"

// The orientations of projections, as RELION and EMAN2 store them.

namespace imgcache::detail {

/// The direction of a projection, as RELION's first two angles, and the pose that maps an image onto it.
struct View {
  double rot = 0;
  double tilt = 0;
  Pose pose;
};

/// The same view with no mirror in its pose: a mirror image is the projection from the other side.
View unmirrored(const View& view);

View to_view(const Transform& projection);
Transform to_projection(const View& view);

/// A header's projection, unless a 2D pose has been found or applied since.
std::optional<View> view_in(const Header& header);

}  // namespace imgcache::detail
