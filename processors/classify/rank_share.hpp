#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "core/collectives.hpp"
#include "core/packing.hpp"

// What the ranks of a classification send each other.

namespace imgcache::detail {

/// The consecutive particles that this rank works on. All ranks make the same calls in the same order.
class RankShare {
 public:
  /// An even share.
  RankShare(Communicator& ranks, std::int64_t particles);
  /// What is left of it among the particles at these rising positions.
  RankShare among(const std::vector<std::int64_t>& positions) const;

  Communicator& ranks() const { return *ranks_; }
  std::int64_t first() const { return first_; }
  std::int64_t last() const { return last_; }
  bool holds(std::int64_t position) const { return position >= first_ && position < last_; }

  /// Those of rank 0.
  template <class T>
  std::vector<T> broadcast(std::vector<T> values) const {
    if (ranks_->size() == 1) return values;
    Packer own;
    if (ranks_->rank() == 0) own.put(values);
    return Unpacker(detail::broadcast(*ranks_, std::move(own.bytes))).take<std::vector<T>>();
  }

  /// Those of all ranks, in their order.
  template <class T>
  std::vector<T> all_gather(std::vector<T> values) const {
    if (ranks_->size() == 1) return values;
    Packer own;
    own.put(values);
    values.clear();
    for (const std::string& share : detail::all_gather(*ranks_, std::move(own.bytes)))
      std::ranges::copy(Unpacker(share).take<std::vector<T>>(), std::back_inserter(values));
    return values;
  }

 private:
  Communicator* ranks_;
  std::int64_t first_;
  std::int64_t last_;
};

}  // namespace imgcache::detail
