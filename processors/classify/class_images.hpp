#pragma once

#include <imgcache/image/context.hpp>
#include <imgcache/processors/status.hpp>
#include <span>
#include <vector>

#include "ops/ring_sums.hpp"
#include "particles/preprocessor.hpp"

// What classification measures in class averages, and does to them, on the device.

namespace imgcache::detail {

/// ring_count() rings for each pair.
std::vector<RingAgreement> compare_rings(Context& context, const Stack& first, const Stack& second,
                                         Mask mask);

/// `gains` has ring_count() for each image. Nothing passes beyond them.
Stack filter_rings(Context& context, const Stack& images, std::vector<float> gains);

/// Where each image's molecule is, from the centre pixel. It may be bright or dark.
std::vector<Complex> centres_of_mass(Context& context, const Stack& images, Mask mask);

/// Whether each image can be aligned.
std::vector<Status> statuses_of(Context& context, const Stack& images, std::span<const ParticleTerms> terms,
                                Mask mask);

}  // namespace imgcache::detail
