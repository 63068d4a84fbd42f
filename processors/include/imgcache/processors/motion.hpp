#pragma once

#include <imgcache/processors/drift.hpp>
#include <optional>
#include <vector>

// InvalidArgument is thrown for volumes, Fourier images, frames that are not finite, and options that do not
// fit the frames. Threads may call this at once, each with its own context.

namespace imgcache {

struct MotionOptions {
  /// Electrons a square angstrom in each frame. With 0, the frames are not weighted.
  double dose = 0;
  double pre_exposure = 0;             ///< before the first frame, in the same unit
  std::optional<double> pixel_size{};  ///< angstroms; default: the first frame's
  double voltage = 300;                ///< kV
  /// It multiplies each frame, and lies as they do. See recognise_gain().
  std::optional<Image> gain{};
  /// Not 0 at the pixels to mend, beside the hot ones and those whose gain is 0.
  std::optional<Image> defects{};
  bool local = true;  ///< also fits the bending of the specimen
  double bin = 1;  ///< the sums' pixels are so many times as large; their sides are rounded down to be even
  bool unweighted = false;
  bool power_spectrum = false;
};

/// What correct_motion() makes. The sums lie as the first frame does, and their headers have the pixel size.
struct CorrectedMovie {
  Image sum;
  std::optional<Image> unweighted;      ///< if it was asked for
  std::optional<Image> power_spectrum;  ///< likewise; as power_spectrum() makes it
  std::vector<Drift> drift;             ///< of each frame from the first, in unbinned pixels
  std::vector<Offset> hot_pixels;
};

/// Aligns the frames of a cryo-EM movie, weights them by their dose and sums them.
CorrectedMovie correct_motion(Context& context, const Stack& frames, const MotionOptions& options = {});

}  // namespace imgcache
