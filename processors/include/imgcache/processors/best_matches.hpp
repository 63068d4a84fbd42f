#pragma once

#include <imgcache/image/context.hpp>
#include <optional>

// InvalidArgument is thrown for volumes, Fourier images, pixels that are not finite, and templates with a
// side above 2,048 pixels. Threads may call this at once, each with its own context.

namespace imgcache {

struct BestMatchOptions {
  bool moments = false;  ///< also gives the mean and the standard deviation
};

/// Images of the searched image's shape. Each pixel is about the templates when they are centred on it.
struct BestMatches {
  Image best;   ///< the highest correlation
  Image which;  ///< the position of the template that has it
  std::optional<Image> mean{};
  std::optional<Image> deviation{};
};

/// Correlates a large image with each of many smaller templates, and keeps no map but the best. As in ccf(),
/// nothing is normalised, and the image wraps at its edges.
BestMatches best_matches(Context& context, const Image& image, const Stack& templates,
                         const BestMatchOptions& options = {});

}  // namespace imgcache
