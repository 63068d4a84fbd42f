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
  std::int64_t iteration = 0;  ///< from 0, in its round
  std::int64_t done = 0;       ///< particles aligned, over all iterations and rounds
  std::int64_t total = 0;      ///< what `done` will reach
  std::int64_t round = 0;      ///< from 0
};

/// docs/classification.md describes the method.
struct ClassifyOptions {
  std::int64_t iterations = 25;  ///< in each round
  std::uint64_t seed = 1;
  /// As in AlignOptions. Default: an eighth of the box.
  std::optional<std::int64_t> max_shift{};
  bool mirror = false;  ///< puts mirror images in one class
  /// Without a diameter, one is estimated from the particles.
  Preprocessing preprocessing{};
  /// Called several times a second. It may throw to stop the call.
  std::function<void(const ClassifyProgress&)> progress{};
  /// Each round after the first classifies the particles of the good classes again.
  std::int64_t rounds = 1;
  /// The finest detail that the averages must keep, in angstroms. Default: 6.
  std::optional<double> detail{};
};

struct ClassSummary {
  std::int64_t size = 0;
  /// Where `ring_correlation` falls below 0.143, in angstroms, or in pixels if their size is not known.
  /// Nothing for a class that shows no more than noise would.
  std::optional<double> resolution;
  double quality = 0;  ///< from 0 to 1: how much it looks like a view of the molecule
  bool good = false;
  /// Of two halves of the class, in detail that did not align them, at 0 to box / 2 cycles a box.
  std::vector<float> ring_correlation{};
};

/// What classify() finds.
struct Classification {
  Stack averages;                     ///< filtered and masked, the largest class first
  std::vector<ClassSummary> classes;  ///< one for each average
  /// One for each particle; its reference is its class. One that an earlier round dropped is `rejected`.
  std::vector<Alignment> poses;
  std::vector<float> probabilities{};  ///< that each particle belongs to its class; 0 if it has none
  double diameter = 0;                 ///< of the mask, in pixels, as given or estimated
  double search_limit = 0;             ///< the finest detail that was aligned, in pixels
  double shift_spread = 0;             ///< the standard deviation of the shifts on each axis, in pixels
  /// The noise's power at 0 to box / 2 cycles a box. It is 1 for white noise that has a variance of 1.
  std::vector<float> noise{};
  std::int64_t rounds = 1;  ///< fewer than were asked for if too few particles were left for another

  /// The positions of the particles that are in good classes.
  std::vector<std::int64_t> selected() const {
    std::vector<std::int64_t> positions;
    for (std::int64_t i = 0; i < std::ssize(poses); ++i) {
      if (poses[i].status == Status::ok && classes[poses[i].reference].good) positions.push_back(i);
    }
    return positions;
  }
};

/// Sorts 2D particles into classes, with no references. The same seed gives the same result.
/// Throws InvalidArgument if fewer particles than classes are usable.
Classification classify(Context& context, const Stack& particles, std::int64_t classes,
                        const ClassifyOptions& options = {});

}  // namespace imgcache
