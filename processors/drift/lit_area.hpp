#pragma once

#include "drift/hot_pixels.hpp"
#include "drift/interpolation.hpp"

namespace imgcache::detail {

/// The part of a movie's frames that is evenly lit. The edge of the beam stays with the camera, and has so
/// much more contrast than the specimen that it would hold the frames still.
class LitArea {
 public:
  /// From the levels of the tiles of their sum. If they have no usual level, all is taken as lit.
  LitArea(Shape frame, const std::vector<PixelLevel>& levels);

  /// These take and give pixels that were halved so many times.
  bool holds(const FrameRegion& region, int halvings) const;
  /// A large rectangle within it, or else the whole frame.
  FrameRegion rectangle(int halvings) const;

 private:
  /// In the tiles from `low` up to `high`.
  std::int64_t uneven_in(Offset low, Offset high) const;

  Shape frame_;
  Offset tiles_;
  /// For each corner of a tile, how many before it along both axes are too dark or too bright.
  std::vector<std::int64_t> uneven_;
};

}  // namespace imgcache::detail
