#pragma once

// Plain values, which threads may share as long as none changes them. Nothing here throws.

namespace imgcache {

/// What has been done to a particle's pixels about its CTF.
enum class CtfCorrection {
  none,
  phase_flipped,
  premultiplied,
  corrected,  ///< phases and amplitudes are restored, so no CTF is left in them
};

/// A contrast transfer function, in RELION's terms: a particle is CTF * reference + noise.
struct Ctf {
  double defocus_u = 0;               ///< angstroms, positive for underfocus
  double defocus_v = 0;               ///< at right angles to defocus_u
  double defocus_angle = 0;           ///< degrees, from x towards y, of defocus_u
  double voltage = 300;               ///< kV
  double spherical_aberration = 2.7;  ///< mm
  double amplitude_contrast = 0.1;    ///< -1 to 1
  double phase_shift = 0;             ///< degrees
  CtfCorrection correction = CtfCorrection::none;

  bool operator==(const Ctf&) const = default;
};

}  // namespace imgcache
