#pragma once

#include <cstdint>
#include <imgcache/processors/match.hpp>
#include <optional>
#include <span>

// InvalidArgument is thrown for volumes, Fourier images, and options that do not fit the box. Threads may
// call this at once, each with its own context.

namespace imgcache {

struct ExtractOptions {
  std::int64_t box = 0;                ///< in the image's pixels
  std::optional<std::int64_t> size{};  ///< of the box once it is binned
  /// Of the circle beyond which the background is, in the image's pixels. Default: 0.75 of the box.
  std::optional<double> diameter{};
  bool normalise = true;
  Contrast contrast = Contrast::dark;  ///< of the molecules in the image; dark ones are inverted
};

/// Cuts a box about each pick, as RELION does. The headers have the image's CTF and the new pixel size.
Stack extract(Context& context, const Image& image, std::span<const Pick> picks,
              const ExtractOptions& options);

}  // namespace imgcache
