#pragma once

#include <imgcache/core/header.hpp>
#include <imgcache/core/shape.hpp>
#include <imgcache/processors/shift.hpp>
#include <optional>

#include "common/pixels.hpp"

// Keeps a header true to pixels that have moved.

namespace imgcache::detail {

/// For an image that transform() has moved by a pose, or copied for want of one.
Header transformed_header(Header header, const std::optional<Pose>& pose);

/// For the region of shape `to` whose first pixel was `corner` in an image of shape `from`.
Header clipped_header(Header header, Shape from, Shape to, Int3 corner);

Header shifted_header(Header header, const Shift& by);

Header resampled_header(Header header, Shape from, Shape to);

/// Where resampling puts an axis's first pixel, in old pixels. It moves if the centre pixel is off the
/// middle.
double first_pixel_shift(std::int64_t from, std::int64_t to);

}  // namespace imgcache::detail
