#pragma once

#include <cstdint>
#include <optional>

// Plain values, which threads may share as long as none changes them. The processor that takes them throws
// InvalidArgument for one out of range.

namespace imgcache {

enum class CtfMode {
  automatic,  ///< weight if the particles have CTFs, none if none has, and refused if only some have
  weight,     ///< weights each frequency by the CTF, and whitens the noise
  flip,       ///< corrects the CTF's sign alone, and whitens the noise
  none,
};

/// How alignment, averaging and classification take particles. None of them changes the particles themselves.
struct Preprocessing {
  /// Of the soft circular mask, in pixels. Default: the largest circle that the box holds.
  std::optional<double> diameter{};
  /// In angstroms. These two and `bin` limit what is compared; averages keep all detail.
  std::optional<double> lowpass{};
  std::optional<double> highpass{};
  /// Crops the spectra to those of a box this many times smaller. Poses stay in the input's pixels.
  std::int64_t bin = 1;
  bool invert = false;  ///< the particles' contrast is the opposite of the references'
  /// The particles', in angstroms. It takes the place of their headers'.
  std::optional<double> pixel_size{};
  CtfMode ctf = CtfMode::automatic;
  bool phase_flipped = false;  ///< the phases have been flipped, although the headers do not say so
};

}  // namespace imgcache
