#pragma once

#include "classify/angle_sums.hpp"
#include "device/launch.cuh"

// Kernels that make the operands of the search's matrix products.

namespace imgcache::detail {

/// Templates are stored this many times too small, so that no series overflows float16.
constexpr float template_shrink = 64;

/// The shifts that one stage tries for each particle.
struct ShiftWindow {
  const GridPoint* offsets;
  const GridPoint* centres;  ///< of each particle, or null
  int count;
  int reach;
  float variance;

  IMGCACHE_INLINE GridPoint at(std::int64_t particle, int shift) const {
    const GridPoint centre = centres != nullptr ? centres[particle] : GridPoint();
    return {centre.x + offsets[shift].x, centre.y + offsets[shift].y};
  }
  IMGCACHE_INLINE bool allows(GridPoint shift) const {
    return std::abs(shift.x) <= reach && std::abs(shift.y) <= reach;
  }
  /// Student's distribution, as a few picks lie far from their molecules.
  IMGCACHE_INLINE float log_prior(GridPoint shift) const {
    constexpr float freedom = 8;
    const auto square = static_cast<float>(shift.x * shift.x + shift.y * shift.y);
    return allows(shift) ? -(freedom / 2 + 1) * std::log(1 + square / ((freedom - 2) * variance)) : -1e30F;
  }
};

/// Writes the even and the odd part of the disc about each shift, as [particle][shift][point].
template <class Number>
struct FoldDiscs {
  const float* images;
  int side;
  const GridPoint* grid;
  ShiftWindow window;
  Number* even;
  Number* odd;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    GridPoint shift = window.at(site.image, site.y);
    if (!window.allows(shift)) shift = {};
    const float* const centre = images + (site.image * side + side / 2 + shift.y) * side + side / 2 + shift.x;
    const int step = grid[site.x].y * side + grid[site.x].x;
    const float opposite = step == 0 ? 0 : centre[-step];
    even[site.flat] = centre[step] + opposite;
    odd[site.flat] = centre[step] - opposite;
  }
};

template <class Number>
struct ToNumbers {
  const float* from;
  Number* to;

  IMGCACHE_PORTABLE void operator()(Site site) const { to[site.flat] = from[site.flat]; }
};

/// The classes, then their mirror images if those are wanted, then padding.
struct Templates {
  const Complex* references;
  const float* log_priors;
  const float* trust;
  int functions;
  int classes;
  int used;
  int count;
};

/// A coefficient of an image whose x is negated.
constexpr Complex mirrored(Complex coefficient, int order) {
  return conj(coefficient) * (order % 2 == 0 ? 1.0F : -1.0F);
}

/// Writes [pair of orders][cosine and sine of each order][template][coefficient of the pair].
template <class Number>
struct WriteTemplates {
  BandTables band;
  Templates templates;
  Number* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int function = band.holders[site.image * (band.width / 2) + site.x];
    const int order = order_at(static_cast<int>(2 * site.image) + site.z / 2, band.orders);
    Complex value{0, 0};
    if (function >= 0 && site.y < templates.used && band.functions[function].order == order) {
      value = templates.references[std::int64_t{site.y % templates.classes} * templates.functions + function];
      if (site.y >= templates.classes) value = mirrored(value, order);
      const float factor = templates.trust[band.functions[function].shell] / template_shrink;
      value = value * (site.z % 2 == 0 ? Complex{factor, 0} : Complex{0, factor});
    }
    to[2 * site.flat] = value.re;
    to[2 * site.flat + 1] = value.im;
  }
};

/// Writes [shell][template].
struct TemplatePowers {
  BandTables band;
  Templates templates;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Complex* const own =
        templates.references + std::int64_t{site.x % templates.classes} * templates.functions;
    float sum = 0;
    for (int function = band.shell_starts[site.y]; function < band.shell_starts[site.y + 1]; ++function)
      sum += band.places[function] >= 0 ? squared(own[function]) : 0;
    to[site.flat] = sum * templates.trust[site.y];
  }
};

/// The power that each template would have in each particle, over the noise's.
struct TemplateNorms {
  const float* weights;
  int pitch;
  const float* powers;
  int shells;
  int templates;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    float sum = 0;
    for (int shell = 0; shell < shells; ++shell)
      sum += weights[site.image * pitch + shell] * powers[shell * templates + site.x];
    to[site.flat] = sum;
  }
};

/// Writes term_factors() as [term][angle], and as [angle][term].
struct WriteTermFactors {
  int orders;
  int angles;
  float* by_term;
  Complex* by_angle;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Complex factor = term_factors(site.x, orders, site.y, angles);
    by_angle[site.flat] = factor;
    by_term[2 * site.x * angles + site.y] = factor.re;
    by_term[(2 * site.x + 1) * angles + site.y] = factor.im;
  }
};

}  // namespace imgcache::detail
