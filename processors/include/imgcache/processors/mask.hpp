#pragma once

#include <imgcache/image/context.hpp>
#include <optional>

// InvalidArgument is thrown for Fourier images, and for sizes that are not positive. Threads may call these
// at once, each with its own context.

namespace imgcache {

struct MaskOptions {
  /// In pixels, where the mask reaches 0. Default: the largest even diameter that the box holds.
  std::optional<double> diameter{};
  /// The width, in pixels, over which it falls. Default: 3, or a 32nd of a large diameter.
  std::optional<double> edge{};
};

/// Multiplies by a soft circle or sphere about the centre pixel, the one that align() uses.
Image mask(Context& context, const Image& image, const MaskOptions& options = {});
Stack mask(Context& context, const Stack& images, const MaskOptions& options = {});

}  // namespace imgcache
