#pragma once

#include <cstdint>
#include <imgcache/processors/shift.hpp>
#include <imgcache/processors/status.hpp>
#include <optional>
#include <span>
#include <vector>

// InvalidArgument is thrown for Fourier images, and for options that do not fit the frames. Threads may call
// these at once, each with its own context.

namespace imgcache {

/// How far a frame's content has moved, in pixels.
struct Drift {
  double dx = 0;
  double dy = 0;
  double dz = 0;
  double score = 0;  ///< the normalised correlation with the reference, -1 to 1
  Status status = Status::ok;
  /// What is added to (dx, dy) at a square grid of nodes, which spans the frame from edge to edge: the pair
  /// for each node, row after row. Empty if the frame moves as a whole.
  std::vector<float> local{};

  /// The whole displacement at a place, given as shares of the width and the height from 0 to 1.
  Shift at(double x, double y) const;
};

struct DriftOptions {
  /// Drift is counted from this image. By default it is counted from the first frame that has a result.
  std::optional<Image> reference{};
  std::optional<std::int64_t> reference_frame{};  ///< or from the frame at this position
  /// Also measures a smooth local warp of 2D frames, on this many patches a side: from 2 to 16.
  std::int64_t patches = 0;
  Progress progress{};
};

/// Measures the drift of each frame of a series of 2D or 3D images, against a mean that is built from them.
/// A frame that is blank, not finite or matches nothing has that status, and a drift between its neighbours'.
/// Throws InvalidArgument if that is so of the reference.
std::vector<Drift> find_drift(Context& context, const Stack& frames, const DriftOptions& options = {});

struct UndoDriftOptions {
  /// Keeps only the area that all frames share. Otherwise, what a frame lacks repeats its edge.
  bool crop = false;
};

/// Moves each frame back, without blurring it or wrapping it round. Frames that are stored as integers stay
/// so, rounded and clamped. A frame that is not finite stays where it is.
Stack undo_drift(Context& context, const Stack& frames, std::span<const Drift> drift,
                 const UndoDriftOptions& options = {});

}  // namespace imgcache
