#pragma once

#include <imgcache/image/context.hpp>
#include <optional>

// InvalidArgument is thrown for volumes and Fourier images. Threads may call these at once, each with its own
// context.

namespace imgcache {

/// What must be done to a stored gain reference, in this order, before it multiplies the frames.
struct GainUse {
  int rotation = 0;      ///< quarter turns, as RELION's --gain_rot
  int flip = 0;          ///< 1 in y and 2 in x, as RELION's --gain_flip
  bool divides = false;  ///< its reciprocal is taken; 0 stays 0

  bool operator==(const GainUse&) const = default;
};

/// What recognise_gain() finds.
struct GainFinding {
  /// Nothing if the frames do not tell the ways apart.
  std::optional<GainUse> use;
  /// The gain has no pattern to speak of, so every way gives the same and `use` is the plain one.
  bool flat = false;
};

struct GainOptions {
  /// What is known need not be recognised.
  std::optional<int> rotation{};
  std::optional<int> flip{};
  std::optional<bool> divides{};
};

/// Finds the use of a gain that removes the detector's pattern from the sum of the frames. Throws
/// InvalidArgument if no turn gives it their shape.
GainFinding recognise_gain(Context& context, const Stack& frames, const Image& gain,
                           const GainOptions& options = {});

Image orient_gain(Context& context, const Image& gain, const GainUse& use);

}  // namespace imgcache
