#pragma once

#include <imgcache/image/context.hpp>
#include <span>
#include <vector>

#include "image/piece.hpp"

namespace imgcache::detail {

/// Whether a stack's chunks can all stay on the context's device.
bool fits_device(Context& context, const Stack& images);

/// The places among `pieces` of those that are not on the device.
std::vector<std::size_t> find_absent(std::span<const Piece> pieces);

/// Copies pieces into a new one at `place`, from wherever they are, and leaves their chunks there. Adjacent
/// images are read together. It is empty if the pieces are not all in `encoding`.
Piece fetch(Context& context, std::span<const Piece> pieces, Encoding encoding, Place place);

}  // namespace imgcache::detail
