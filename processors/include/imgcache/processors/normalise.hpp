#pragma once

#include <imgcache/image/context.hpp>
#include <optional>

// InvalidArgument is thrown for Fourier images, and for a diameter that leaves no background. Threads may
// call these at once, each with its own context.

namespace imgcache {

struct NormaliseOptions {
  /// In pixels. With it, only the background is measured: the pixels beyond a circle or sphere of this
  /// diameter.
  std::optional<double> diameter{};
};

/// Gives each image, or its background, a mean of 0 and a standard deviation of 1. Where the measured pixels
/// are all equal, only their mean is removed. An image with a pixel that is not finite becomes NaN.
Image normalise(Context& context, const Image& image, const NormaliseOptions& options = {});
Stack normalise(Context& context, const Stack& images, const NormaliseOptions& options = {});

}  // namespace imgcache
