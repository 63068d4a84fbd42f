#pragma once

#include <imgcache/image/context.hpp>
#include <vector>

#include "classify/disc_basis.hpp"

// What classification does to its classes as images. Coefficients are [image][function], for all of the
// basis, and pixels are squares of its side. Only the band's functions count.

namespace imgcache::detail {

std::vector<float> to_pixels(Context& context, const DiscBasis& basis, const DiscBand& band,
                             const std::vector<Complex>& coefficients);
std::vector<Complex> to_coefficients(Context& context, const DiscBasis& basis, const DiscBand& band,
                                     const std::vector<float>& pixels);

/// Fades each image where it holds little power, which is in the solvent. Particles would otherwise be
/// aligned to the noise there, and build it up into a halo.
std::vector<Complex> fade_solvent(Context& context, const DiscBasis& basis, const DiscBand& band,
                                  const std::vector<Complex>& coefficients);
/// The diameter is in pixels.
Stack fade_solvent(Context& context, const Stack& images, double diameter);

}  // namespace imgcache::detail
