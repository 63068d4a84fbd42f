#pragma once

#include <imgcache/image/context.hpp>

namespace imgcache::detail {

/// Divides an image by the root mean square of `noise` about each pixel, or by the typical one where that is
/// more. Carbon and thick ice then give no higher scores than the rest. Only the corner `measured` counts.
void even_out_noise(Context& context, Image& image, const Image& noise, Shape measured, double diameter);

}  // namespace imgcache::detail
