#pragma once

#include <imgcache/image/context.hpp>
#include <optional>
#include <vector>

// InvalidArgument is thrown for options out of range, and where angstroms meet an image without a pixel size.
// Threads may call these at once, each with its own context.

namespace imgcache {

/// All that are given multiply.
struct FilterOptions {
  /// In angstroms. The gain is one half there, and falls from 1 to 0 within 15% of that frequency.
  std::optional<double> lowpass{};
  std::optional<double> highpass{};
  /// In square angstroms: exp(-B s^2 / 4). A negative one sharpens.
  double b_factor = 0;
  /// First removes the mean, and divides by the image's own mean amplitude at each radius.
  bool whiten = false;
  /// The gain at each ring of radial_profile() and frc(). It is interpolated, and the last holds beyond.
  std::vector<float> curve{};
  /// In angstroms, in place of the headers'. With 1, the others count pixels.
  std::optional<double> pixel_size{};
};

/// Multiplies each frequency by a gain that depends on its radius. A Fourier image gives a Fourier image.
Image filter(Context& context, const Image& image, const FilterOptions& options);
Stack filter(Context& context, const Stack& images, const FilterOptions& options);

}  // namespace imgcache
