#pragma once

#include <imgcache/image/context.hpp>
#include <vector>

#include "particles/preprocessor.hpp"

namespace imgcache::detail {

/// What a typical particle is like at each of ring_count() rings.
struct NoiseModel {
  std::vector<double> whitening;  ///< 1 / the noise's amplitude, at most 1
  std::vector<double> transfer;   ///< the mean square of the CTF
};

/// From a fixed sample of the particles if their CTF is used, and otherwise all ones.
NoiseModel estimate_noise(Context& context, const Stack& particles, const Preprocessor& preprocessor);

}  // namespace imgcache::detail
