#pragma once

#include <cstdint>
#include <imgcache/core/shape.hpp>
#include <imgcache/processors/footprint.hpp>

namespace imgcache::detail {

/// The samples that unwrap() takes.
struct PolarGrid {
  /// Fills in the defaults for an image of this shape. Throws InvalidArgument if no sample is left.
  PolarGrid(Shape image, const UnwrapOptions& options);

  Shape shape;  ///< angles by radii
  std::int64_t first_radius;
  std::int64_t steps_per_turn;
  bool weighted;
};

}  // namespace imgcache::detail
