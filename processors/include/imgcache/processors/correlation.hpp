#pragma once

#include <cstdint>
#include <imgcache/core/error.hpp>
#include <imgcache/image/context.hpp>
#include <optional>
#include <string>
#include <string_view>

// InvalidArgument is thrown unless there is one reference or one for each image, and for rows outside the
// image. Threads may call these at once, each with its own context.

namespace imgcache {

/// Without `normalise`, for a map that float32 cannot hold, as of two images that have a camera's offset.
class PrecisionLost : public InvalidArgument {
 public:
  PrecisionLost(std::string_view operation, const std::string& cause)
      : InvalidArgument("float32 cannot hold a map of " + std::string(operation) + ", as " + cause +
                        "; normalise (--normalise in the command) removes their means and scales") {}
};

struct CcfOptions {
  bool centred = false;  ///< puts the zero shift on the centre pixel
  bool texture = false;  ///< reads the operands through their cached textures
  /// Removes each operand's mean and scale, so that values lie from -1 to 1. A blank operand gives zeros.
  bool normalise = false;
  /// Phase correlation, in which all frequencies that have power count alike. It is normalised too.
  bool phase = false;
  /// Nothing wraps around. An axis of n pixels gives 2n - 1 shifts.
  bool linear = false;
};

/// The cross-correlation c(s) = sum of image(p + s) * reference(p), circular by default. Either may be a
/// Fourier image. A reference of another shape is clipped to the image's first.
Image ccf(Context& context, const Image& image, const Image& reference, const CcfOptions& options = {});
/// With one reference for all images, or one for each.
Stack ccf(Context& context, const Stack& images, const Stack& references, const CcfOptions& options = {});

/// The autocorrelation.
Image ccf(Context& context, const Image& image, const CcfOptions& options = {});
Stack ccf(Context& context, const Stack& images, const CcfOptions& options = {});

struct CcfxOptions {
  std::int64_t y0 = 0;               ///< the first row
  std::optional<std::int64_t> y1{};  ///< one past the last row; default: ny
  bool sum = true;                   ///< sums the rows into one
  bool normalise = false;            ///< first removes the mean and scale of each whole operand
};

/// The correlation along x of each row, for real 1D or 2D images of one shape.
Image ccfx(Context& context, const Image& image, const Image& reference, const CcfxOptions& options = {});
/// With one reference for all images, or one for each.
Stack ccfx(Context& context, const Stack& images, const Stack& references, const CcfxOptions& options = {});

}  // namespace imgcache
