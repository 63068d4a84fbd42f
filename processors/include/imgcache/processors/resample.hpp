#pragma once

#include <cstdint>
#include <imgcache/image/context.hpp>

// InvalidArgument is thrown for a shape of another rank, and for a factor that leaves no pixels. Threads may
// call these at once, each with its own context.

namespace imgcache {

/// The same field of view in more or fewer pixels, by Fourier padding or cropping. The mean stays, and the
/// centre pixel stays the centre pixel. The header's pixel size, origin, pose and offset follow. A Fourier
/// image gives a Fourier image.
Image resample(Context& context, const Image& image, Shape shape);
Stack resample(Context& context, const Stack& images, Shape shape);

/// Resamples real images to pixels that are exactly `factor` times as large. Where that does not divide a
/// side, the image is first clipped about its centre to a multiple.
Image bin(Context& context, const Image& image, std::int64_t factor);
Stack bin(Context& context, const Stack& images, std::int64_t factor);

}  // namespace imgcache
