#pragma once

#include <optional>
#include <vector>

#include "common/pixels.hpp"
#include "image/step.hpp"
#include "ops/ctf_terms.hpp"

// In this folder, lengths are in the pixels of the searched image, and frequencies in cycles a pixel of it.

namespace imgcache::detail {

/// A value for each of `curve_steps` + 1 frequencies, from 0 to Nyquist's.
using RadialCurve = std::vector<float>;
constexpr int curve_steps = 512;
constexpr double curve_frequency(int step) { return 0.5 * step / curve_steps; }

/// What a CTF, at any offset of its defocus, leaves of each frequency.
struct DefocusedCtf {
  DefocusedCtf() = default;
  DefocusedCtf(const Ctf& ctf, double pixel_size);

  IMGCACHE_INLINE float operator()(float x, float y, float defocus) const {
    if (terms.correction == CtfCorrection::corrected) return 1;
    const float value = unit_turn(terms.phase(x, y) + defocus * turns_an_angstrom * (x * x + y * y)).im;
    return terms.correction == CtfCorrection::none            ? value
           : terms.correction == CtfCorrection::phase_flipped ? std::abs(value)
                                                              : value * value;
  }

  /// How far it spreads a frequency from where that belongs.
  double spread(double frequency, double defocus) const;

  CtfTerms terms{.correction = CtfCorrection::corrected};
  float turns_an_angstrom = 0;  ///< of defocus, at a frequency of 1
};

/// A radial curve times a CTF, as kernels take it.
struct Transfer {
  const float* curve;
  DefocusedCtf ctf;

  /// 0 beyond Nyquist's circle.
  IMGCACHE_INLINE float operator()(float x, float y, float defocus) const {
    const float place = std::sqrt(x * x + y * y) * (2 * curve_steps);
    const auto below = static_cast<int>(place);
    if (below >= curve_steps) return 0;
    return (curve[below] + (curve[below + 1] - curve[below]) * (place - static_cast<float>(below))) *
           ctf(x, y, defocus);
  }
};

/// The padded image's field of view in as many or fewer pixels. Pixel 0 stays where it is.
struct PixelGrid {
  PixelGrid() = default;
  PixelGrid(Shape field, Shape its_shape)
      : shape(its_shape),
        x(static_cast<double>(field.nx) / static_cast<double>(shape.nx)),
        y(static_cast<double>(field.ny) / static_cast<double>(shape.ny)) {}

  double nyquist() const { return 0.5 / std::max(x, y); }

  Shape shape;
  double x = 1;  ///< a pixel's sides
  double y = 1;
};

/// The frequencies of the half spectrum of an even box of a PixelGrid's pixels.
struct BoxFrequencies {
  BoxFrequencies(const PixelGrid& sampling, Shape box)
      : rows(static_cast<int>(box.ny)),
        step_x(static_cast<float>(1 / (sampling.x * static_cast<double>(box.nx)))),
        step_y(static_cast<float>(1 / (sampling.y * static_cast<double>(box.ny)))) {}

  constexpr float x(int column) const { return static_cast<float>(column) * step_x; }
  constexpr float y(int row) const { return static_cast<float>(signed_index(row, rows)) * step_y; }

  /// The first frequency of a small box stands for all within half a step, though the transfer is 0 at 0.
  IMGCACHE_INLINE float gain(const Transfer& transfer, float at_x, float at_y, float defocus) const {
    return transfer(at_x == 0 && at_y == 0 ? 0.4F * step_x : at_x, at_y, defocus);
  }

  int rows;
  float step_x;
  float step_y;
};

/// 0 from this frequency on.
RadialCurve cut_off(RadialCurve curve, double frequency);
RadialCurve product(RadialCurve curve, const RadialCurve& other);
/// The frequency below which this share of the powers lies.
double band_of(const RadialCurve& powers, double share);
Piece to_piece(Context& context, const RadialCurve& curve);

/// The real image, in the sampling's pixels, of a spectrum of such pixels or finer ones. It is not scaled for
/// the pixels' size, so white noise keeps its variance.
Image filtered(Context& context, const Image& spectrum, const PixelGrid& sampling, const RadialCurve& curve,
               const DefocusedCtf& ctf = {}, double defocus = 0);

}  // namespace imgcache::detail
