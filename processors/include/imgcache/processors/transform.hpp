#pragma once

#include <imgcache/core/pose.hpp>
#include <imgcache/image/context.hpp>
#include <span>

// InvalidArgument is thrown for volumes, Fourier images, and a wrong number of poses. Threads may call these
// at once, each with its own context.

namespace imgcache {

/// Applies a pose to a 2D image: bilinear, and zero outside. The header is kept.
Image transform(Context& context, const Image& image, const Pose& pose);
/// With one pose for each image.
Stack transform(Context& context, const Stack& images, std::span<const Pose> poses);

}  // namespace imgcache
