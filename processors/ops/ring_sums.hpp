#pragma once

#include <imgcache/image/context.hpp>

// The parts of radial_profile() and frc(), for any number of rings.

namespace imgcache::detail {

/// Sums round one ring of two spectra.
struct RingAgreement {
  float cross = 0;
  float first = 0;  ///< the power of the first
  float second = 0;
};

/// 1D images: the mean of the pixels, or of the power, in each ring. It is 0 in a ring that has none.
Stack ring_means(Context& context, const Stack& images, std::int64_t rings);

/// For each pair of spectra, a 1D image whose floats are a RingAgreement for each ring.
Stack ring_agreements(Context& context, const Stack& spectra, const Stack& others, std::int64_t rings);

}  // namespace imgcache::detail
