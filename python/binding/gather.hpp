#pragma once

#include <cstdint>
#include <imgcache/image/context.hpp>
#include <optional>
#include <vector>

#include "image/piece.hpp"

namespace imgcache::python {

/// Copies of the images at these positions, which must exist, with their headers. If the whole stack fits
/// the device, its chunks stay there and the host waits for nothing. Otherwise only these images are read.
Stack gather(Context& context, const Stack& images, const std::vector<std::int64_t>& positions);

/// Where the memory is, if a view has borrowed it.
std::optional<detail::Place> home_of(const detail::Piece& piece);

}  // namespace imgcache::python
