#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "classify/iterations.hpp"
#include "core/collectives.hpp"
#include "core/packing.hpp"

// What the ranks of a classification send each other.

namespace imgcache::detail {

/// The consecutive particles that this rank works on. All ranks make the same calls in the same order.
class RankShare {
 public:
  RankShare(Communicator& ranks, std::int64_t particles);

  std::int64_t first() const { return first_; }
  std::int64_t last() const { return last_; }

  /// Fills the images of the other ranks with those of rank 0.
  void broadcast(const Stack& images) const;

  /// Completes a value for each particle, of which each rank knows those of its share.
  template <class T>
  void all_gather(std::vector<T>& values) const {
    if (ranks_.size() == 1) return;
    Packer own;
    own.put(std::span(values).subspan(first_, last_ - first_));
    auto next = values.begin();
    for (const std::string& share : detail::all_gather(ranks_, std::move(own.bytes)))
      next = std::ranges::copy(Unpacker(share).take<std::vector<T>>(), next).out;
  }

 private:
  Communicator& ranks_;
  std::int64_t first_;
  std::int64_t last_;
};

/// Whole numbers, so that their sums do not depend on how the particles are shared.
class IterationTotals {
 public:
  void add(const Alignment& before, const Alignment& now);
  /// Over all ranks.
  IterationEnd combine(Communicator& ranks, std::int64_t iteration);

 private:
  static constexpr double score_scale = 1e6;
  std::array<std::int64_t, 4> totals_{};
};

}  // namespace imgcache::detail
