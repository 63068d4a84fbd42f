#pragma once

#include <cstdint>
#include <vector>

namespace imgcache::detail {

/// Runs of particles, numbered in the order in which they are taken, on and on through the stack.
struct MiniBatch {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

/// The most mini-batches in an iteration, and those that the classes remember.
constexpr std::int64_t batches_an_iteration = 8;

/// Which particles each iteration takes, and how it compares them.
class Schedule {
 public:
  Schedule(std::int64_t particles, std::int64_t classes, std::int64_t iterations, std::uint64_t seed);

  /// Consecutive particles are taken together, so that they can be fetched together.
  static std::int64_t run_size(std::int64_t particles);

  std::int64_t iterations() const { return std::ssize(starts_) - 1; }
  std::int64_t runs() const { return std::ssize(order_); }
  /// They grow, and the last iteration's hold all particles.
  std::vector<MiniBatch> batches(std::int64_t iteration) const;
  /// The part of one of the last iteration's that is enough to measure the resolution.
  MiniBatch sample_of(MiniBatch batch) const;
  /// Those from `first` up to `last`.
  std::vector<std::int64_t> positions(MiniBatch batch, std::int64_t first, std::int64_t last) const;

  /// How many of the basis's shells are compared. They rise, so that classes first settle on coarse shapes.
  int shells(std::int64_t iteration, int finest) const;
  /// Whether classes compete by their shapes alone. At first the least noisy would take all particles.
  bool is_founding(std::int64_t iteration) const;
  /// Whether classes may be given up or split before it. The last iterations are left to settle.
  bool has_moves(std::int64_t iteration) const;
  bool has_time_for_spares() const { return iterations() >= 8; }

 private:
  double share_done(std::int64_t iteration) const;

  std::int64_t particles_;
  std::int64_t classes_;
  std::vector<std::int64_t> order_;
  std::vector<std::int64_t> starts_;  ///< of each iteration's runs, and then their end
};

}  // namespace imgcache::detail
