#pragma once

#include <optional>
#include <vector>

#include "core/compressed_images.hpp"

// Decodes EER on the host.

namespace imgcache::detail {

/// Whether each stream covers exactly its pixels.
bool is_whole(const EerFrames& frames);

/// Adds the electrons of some frames to one image, with all threads. If a frame is damaged, it adds nothing
/// and returns the position of the first such.
std::optional<std::int64_t> count_electrons(std::span<const EerFrames> frames, std::byte* image);

}  // namespace imgcache::detail
