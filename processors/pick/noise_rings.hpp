#pragma once

#include <imgcache/image/context.hpp>
#include <optional>
#include <vector>

#include "ops/ctf_terms.hpp"

namespace imgcache::detail {

/// Ring r is about r / rings_a_cycle cycles a pixel. The last reaches the spectrum's corner.
constexpr int rings_a_cycle = 256;
constexpr int noise_ring_count = 182;

struct NoiseRings {
  std::vector<float> power;     ///< white noise of variance 1 has 1
  std::vector<float> transfer;  ///< the mean square of the CTF's weight; 1 without a CTF
};

/// `pixels` is how many of the image's hold noise. Rings with few frequencies borrow from their neighbours.
NoiseRings noise_rings(Context& context, const Image& spectrum, double pixels,
                       const std::optional<CtfTerms>& ctf);

/// Each ring's part of an image's sum of squares.
std::vector<float> ring_energies(Context& context, const Image& spectrum);

/// The real image of a spectrum times the rings' gains, and times what the CTF has not yet put into it.
Image ring_filtered(Context& context, const Image& spectrum, const std::vector<float>& gains,
                    const std::optional<CtfTerms>& ctf);

}  // namespace imgcache::detail
