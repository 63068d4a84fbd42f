#pragma once

#include <imgcache/image/context.hpp>
#include <optional>

// InvalidArgument is thrown for Fourier images, for sizes that are not positive, and where angstroms meet an
// image without a pixel size. Threads may call these at once, each with its own context.

namespace imgcache {

struct MaskOptions {
  /// In pixels, where the mask reaches 0. Default: the largest even diameter that the box holds.
  std::optional<double> diameter{};
  /// The width, in pixels, over which it falls. Default: 3, or a 32nd of a large diameter.
  std::optional<double> edge{};
  /// Those that are given are in angstroms, by the pixel size in each header.
  bool angstroms = false;
};

/// Multiplies by a soft circle or sphere about the centre pixel, the one that align() uses.
Image mask(Context& context, const Image& image, const MaskOptions& options = {});
Stack mask(Context& context, const Stack& images, const MaskOptions& options = {});

}  // namespace imgcache
