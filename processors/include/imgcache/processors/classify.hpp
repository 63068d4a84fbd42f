#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/processors/align.hpp>
#include <optional>
#include <vector>

// InvalidArgument is thrown for volumes, Fourier images, and options that do not fit the box. Threads may
// call these at once, each with its own context.

namespace imgcache {

struct ClassifyProgress {
  std::int64_t iteration = 0;  ///< from 0
  std::int64_t done = 0;       ///< particles aligned, over all iterations
  std::int64_t total = 0;      ///< what `done` will reach
};

struct ClassifyOptions {
  std::int64_t iterations = 25;
  std::uint64_t seed = 1;
  /// As in AlignOptions. Default: an eighth of the box.
  std::optional<std::int64_t> max_shift{};
  bool mirror = false;  ///< puts mirror images in one class
  Preprocessing preprocessing{};
  /// Called several times a second. It may throw to stop the call.
  std::function<void(const ClassifyProgress&)> progress{};
};

struct ClassSummary {
  std::int64_t size = 0;
  /// Where the ring correlation of the averages of two half sets falls below 0.143, in angstroms, or in
  /// pixels if their size is not known. Nothing for a class too small to tell.
  std::optional<double> resolution;
};

/// What classify() finds.
struct Classification {
  Stack averages;                     ///< as Averager makes them, the largest class first
  std::vector<ClassSummary> classes;  ///< one for each average
  std::vector<Alignment> poses;       ///< one for each particle; its reference is its class
};

/// Sorts 2D particles into classes, with no references. The same seed gives the same result.
/// Throws InvalidArgument if fewer particles than classes are usable.
Classification classify(Context& context, const Stack& particles, std::int64_t classes,
                        const ClassifyOptions& options = {});

}  // namespace imgcache
