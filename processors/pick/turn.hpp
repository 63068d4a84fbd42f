#pragma once

#include <imgcache/image/context.hpp>
#include <span>

namespace imgcache::detail {

/// For each image in turn and each angle, the object that this alpha turns onto the image, with a pixel for
/// `zoom` of the image's. It is cubic, and zero outside.
Stack turned_templates(Context& context, const Stack& images, std::span<const double> angles, Shape shape,
                       double zoom);

}  // namespace imgcache::detail
