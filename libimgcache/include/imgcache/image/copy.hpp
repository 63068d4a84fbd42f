#pragma once

#include <imgcache/device/stream.hpp>
#include <imgcache/image/context.hpp>
#include <optional>
#include <vector>

// Threads may copy at once, each with its own context.

namespace imgcache {

/// One of an image's three copies.
enum class Location { cpu, gpu, texture };

/// Offsets and sizes count floats, so along x a Fourier image has two for each number.
struct CopyOptions {
  Offset source_corner{};
  Offset target_corner{};
  /// Default: the source from its corner on.
  std::optional<Shape> size{};
  /// The copy that is read, and the one that is written; either is first made current if it must be.
  /// Default: those that the cache, from the copies it has timed, expects to be quickest.
  /// A texture is written by way of the linear GPU copy, so both are current afterwards if both fit.
  std::optional<Location> from{};
  std::optional<Location> to{};
  /// The copy starts after these.
  std::vector<Event> after{};
};

/// Copies pixels, not the header, on the context's stream, and returns the event of the copy's end. Until
/// then both images stay alive and are not evicted, and other uses of them are ordered after the copy.
///
/// The call itself waits only for host memory that cannot be page-locked: an image under 4 KiB, or a view of
/// a buffer without a PageLock. Throws InvalidArgument if the domains differ, if the region leaves either
/// image, or if its two ends overlap.
Event copy(Context& context, const Image& source, Image& target, const CopyOptions& options = {});

}  // namespace imgcache
