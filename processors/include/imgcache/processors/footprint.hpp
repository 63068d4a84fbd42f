#pragma once

#include <cstdint>
#include <imgcache/image/context.hpp>
#include <optional>

// InvalidArgument is thrown for Fourier images, and for radii or boxes that leave no ring. Threads may call
// these at once, each with its own context.

namespace imgcache {

struct UnwrapOptions {
  std::int64_t r0 = 4;                   ///< the first radius
  std::optional<std::int64_t> r1{};      ///< one past the last; default: ny/2 - 2, rounded down to even
  std::optional<std::int64_t> angles{};  ///< default: a good FFT size near ny
  bool full_turn = false;
  bool weighted = true;  ///< multiplies each row by its radius
  bool texture = false;  ///< reads the image through its cached texture
};

/// A 2D image in polar coordinates: a row for each radius, a column for each angle. Zero outside the image.
Image unwrap(Context& context, const Image& image, const UnwrapOptions& options = {});
Stack unwrap(Context& context, const Stack& images, const UnwrapOptions& options = {});

struct FootprintOptions {
  bool circular = false;  ///< no zero margin, as EMAN2's make_rotational_footprint
  bool unwrap = true;     ///< false gives the autocorrelation map, as a 3D image always does
  bool texture = false;   ///< reads the image through its cached texture
};

/// The rotational footprint, which ignores shifts and moves along x when the particle turns.
/// While the cache has room, it is remembered until the image changes or leaves the device.
Image footprint(Context& context, const Image& image, const FootprintOptions& options = {});
Stack footprint(Context& context, const Stack& images, const FootprintOptions& options = {});

}  // namespace imgcache
