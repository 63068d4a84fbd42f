#pragma once

#include "drift/hot_pixels.hpp"

namespace imgcache::detail {

/// Reduces the frames of a time lapse, without the hot pixels that would hold them all where they are.
class LapseReducer {
 public:
  /// Looks for them in a few frames from all over the series.
  LapseReducer(Context& context, const Stack& series);

  /// As reduced_frames().
  Stack operator()(const Stack& frames, int halvings) const;

 private:
  Context& context_;
  HotPixels hot_;
};

}  // namespace imgcache::detail
