#pragma once

#include <imgcache/core/ctf.hpp>
#include <imgcache/processors/preprocessing.hpp>

#include "common/turns.hpp"

namespace imgcache::detail {

/// A CTF as kernels take it: its phase in turns, as a polynomial of the frequency in cycles a pixel.
struct CtfTerms {
  float xx;
  float xy;
  float yy;
  float quartic;
  float constant;
  CtfCorrection correction;

  IMGCACHE_INLINE float operator()(float x, float y) const {
    const float square = x * x + y * y;
    return unit_turn(xx * x * x + xy * x * y + yy * y * y + quartic * square * square + constant).im;
  }

  struct Weights {
    float particle;  ///< what remains to be multiplied into the particle
    float model;     ///< what a particle treated so holds of its reference
  };

  /// `mode` is weight or flip.
  IMGCACHE_INLINE Weights weights(CtfMode mode, float x, float y) const {
    const float value = (*this)(x, y);
    if (mode == CtfMode::flip) return {correction == CtfCorrection::none && value < 0 ? -1.0F : 1.0F, 1.0F};
    return {correction == CtfCorrection::none            ? value
            : correction == CtfCorrection::phase_flipped ? std::abs(value)
                                                         : 1.0F,
            value * value};
  }
};

}  // namespace imgcache::detail
