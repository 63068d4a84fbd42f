#pragma once

#include <cstdint>
#include <imgcache/core/ctf.hpp>
#include <imgcache/image/context.hpp>
#include <imgcache/processors/status.hpp>
#include <optional>

// InvalidArgument is thrown for volumes, Fourier images, and options that make no sense. Threads may call
// these at once, each with its own context.

namespace imgcache {

struct SpectrumOptions {
  std::optional<double> pixel_size{};  ///< of the images, in angstroms; default: the first one's
  std::int64_t size = 512;
};

/// The mean amplitude spectrum of the images, as RELION stores it for fitting a CTF: a square with frequency
/// 0 on its centre pixel. That of finer pixels is cut to about 1.4 angstroms a pixel, which its header gives.
Image power_spectrum(Context& context, const Stack& images, const SpectrumOptions& options = {});

struct CtfOptions {
  std::optional<double> pixel_size{};  ///< angstroms; default: the image's
  double voltage = 300;                ///< kV
  double spherical_aberration = 2.7;   ///< mm
  double amplitude_contrast = 0.1;
  double min_defocus = 2000;  ///< angstroms
  double max_defocus = 60000;
  bool phase_shift = false;  ///< fits that too
  bool spectrum = false;     ///< the image is a stored spectrum, as power_spectrum() makes it
  bool picture = false;      ///< see CtfEstimate
};

/// What estimate_ctf() finds.
struct CtfEstimate {
  std::optional<Ctf> ctf;  ///< nothing if there are no rings
  double score = 0;        ///< the correlation of the rings with the fit, -1 to 1
  double resolution = 0;   ///< in angstroms, as far as the rings follow the fit, up to Nyquist
  Status status = Status::ok;
  /// If it was asked for: the spectrum less its background, with the fit in its left half.
  std::optional<Image> picture{};
};

/// Fits both defoci and their angle to the Thon rings of a micrograph.
CtfEstimate estimate_ctf(Context& context, const Image& micrograph, const CtfOptions& options = {});

}  // namespace imgcache
