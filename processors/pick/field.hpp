#pragma once

#include "pick/grid.hpp"
#include "pick/noise_rings.hpp"
#include "pick/reduce.hpp"

namespace imgcache::detail {

/// What counts as an obstacle, such as carbon or a crystal.
struct ObstacleRule {
  /// Nothing is a crystal that is not this many times as high as a typical object.
  static constexpr float crystal_objects = 2.2F;

  bool masks = true;  ///< false: nothing but missing data does
  int sign = 0;       ///< of objects against the background, if it is known
  /// A typical object's Field::heights. With 0, whatever stands out clearly is an obstacle.
  float object_height = 0;
};

struct FieldOptions {
  double factor = 1;         ///< the image's pixels in a working pixel
  double diameter = 0;       ///< of the objects, in working pixels
  std::int64_t padding = 0;  ///< the least zeros after each axis
  ObstacleRule obstacles{};
  std::optional<CtfTerms> ctf{};  ///< for the working pixels
  bool is_electron_micrograph = false;
};

/// An image made ready for a search.
struct Field {
  Placement placement;
  /// Of the working image without its background and obstacles, in the corner of zeros of a scan's lengths.
  Image spectrum;
  std::optional<CtfTerms> ctf;
  NoiseRings noise;
  float least_noise = 0;  ///< a variance below which the image is not to be trusted

  int cell = 1;         ///< the side of the grids' cells, in working pixels
  Marks blocked;        ///< where no object's centre can be
  Marks outstanding;    ///< what is clearly no noise
  Grid<float> heights;  ///< above the background, smoothed to half a diameter, in units of the image's grain
  float clear_height = 0;  ///< what stands out clearly

  float likely_height = 0;  ///< what few objects exceed, though a small crystal may; 0 if that is not known

  int cell_of(double at) const { return static_cast<int>((at + 0.5) / cell); }
};

/// Throws InvalidArgument if a pixel is not finite.
Field prepare_field(Context& context, const Image& image, const FieldOptions& options);

}  // namespace imgcache::detail
