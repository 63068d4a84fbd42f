#pragma once

#include <imgcache/core/pose.hpp>
#include <imgcache/image/context.hpp>
#include <optional>
#include <span>

// InvalidArgument is thrown for volumes, Fourier images, and a wrong number of poses. Threads may call these
// at once, each with its own context.

namespace imgcache {

/// Applies a pose to a 2D image: bilinear, and zero outside. The header is kept, with the pose as
/// "xform.align2d", the CTF's astigmatism turned with the pixels, and no "particle_offset".
Image transform(Context& context, const Image& image, const Pose& pose);
/// With one pose for each image.
Stack transform(Context& context, const Stack& images, std::span<const Pose> poses);
/// An image without a pose is copied unchanged, and its header has no "xform.align2d".
Stack transform(Context& context, const Stack& images, std::span<const std::optional<Pose>> poses);

}  // namespace imgcache
