#pragma once

#include <imgcache/image/context.hpp>

// InvalidArgument is thrown for Fourier images and empty shapes. Threads may call these at once, each with
// its own context.

namespace imgcache {

// A clip keeps the header, in which the sizes, the origin, the pose and the particle's offset follow the
// region.

/// Crops or pads with zeros, so that the centre pixel stays the centre pixel.
Image clip(Context& context, const Image& image, Shape shape);
Stack clip(Context& context, const Stack& images, Shape shape);

/// The region whose first pixel is the image's pixel `corner`; zero where it leaves the image.
Image clip(Context& context, const Image& image, Shape shape, Offset corner);
Stack clip(Context& context, const Stack& images, Shape shape, Offset corner);

/// Writes `patch` into `image` with its first pixel at `corner`. What falls outside is left out.
void insert_clip(Context& context, Image& image, const Image& patch, Offset corner);
/// The same for each image of a writable stack, with one patch for all or one for each.
void insert_clip(Context& context, Stack& images, const Stack& patches, Offset corner);

}  // namespace imgcache
