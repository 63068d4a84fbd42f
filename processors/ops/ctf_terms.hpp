#pragma once

#include <imgcache/core/ctf.hpp>
#include <imgcache/processors/preprocessing.hpp>

#include "common/turns.hpp"
#include "core/angles.hpp"

namespace imgcache::detail {

/// A CTF as kernels take it: its phase in turns, as a polynomial of the frequency in cycles a pixel.
template <class Real>
struct CtfPolynomial {
  Real xx;
  Real xy;
  Real yy;
  Real quartic;
  Real constant;
  CtfCorrection correction;

  IMGCACHE_INLINE Real phase(Real x, Real y) const {
    const Real square = x * x + y * y;
    return xx * x * x + xy * x * y + yy * y * y + quartic * square * square + constant;
  }

  /// False for parameters that are not those of a microscope.
  bool is_finite() const { return std::isfinite(xx + xy + yy + quartic + constant); }

  struct Weights {
    float particle;  ///< what remains to be multiplied into the particle
    float model;     ///< what a particle treated so holds of its reference
  };

  /// `mode` is weight or flip.
  IMGCACHE_INLINE Weights weights(CtfMode mode, Real x, Real y) const {
    const Real turns = phase(x, y);
    // The sign is taken from the phase, as the sine's rounding would flip a frequency near a zero now and
    // then.
    if (mode == CtfMode::flip)
      return {correction == CtfCorrection::none && turns < std::rint(turns) ? -1.0F : 1.0F, 1.0F};
    const float value = unit_turn(turns).im;
    return {correction == CtfCorrection::none            ? value
            : correction == CtfCorrection::phase_flipped ? std::abs(value)
                                                         : 1.0F,
            value * value};
  }
};

/// Floats leave errors of 1e-4 at the highest frequencies, which do not matter to a search.
using CtfTerms = CtfPolynomial<float>;

template <class Real>
CtfPolynomial<Real> ctf_polynomial(const Ctf& ctf, double pixel_size) {
  const double volts = 1000 * ctf.voltage;
  const double wavelength = 12.2643247 / std::sqrt(volts * (1 + 0.978466e-6 * volts));  // relativistic
  const double area = pixel_size * pixel_size;
  const double mean = (ctf.defocus_u + ctf.defocus_v) / 2 * wavelength / (2 * area);
  const double astigmatism = (ctf.defocus_u - ctf.defocus_v) / 2 * wavelength / (2 * area);
  const auto [cos, sin] = cos_sin_degrees(2 * ctf.defocus_angle);
  constexpr double angstroms_per_mm = 1e7;
  return {
      static_cast<Real>(mean + astigmatism * cos),
      static_cast<Real>(2 * astigmatism * sin),
      static_cast<Real>(mean - astigmatism * cos),
      static_cast<Real>(-ctf.spherical_aberration * angstroms_per_mm * wavelength * wavelength * wavelength /
                        (4 * area * area)),
      static_cast<Real>(ctf.phase_shift / 360 + std::asin(ctf.amplitude_contrast) / (2 * std::numbers::pi)),
      ctf.correction};
}

}  // namespace imgcache::detail
