#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "cache/entry_guard.hpp"
#include "image/piece.hpp"

namespace imgcache::detail {

/// The requests of one acquisition. Those on one entry in one place share a guard, so that parts of a chunk
/// can be read and written together.
class RequestSet {
 public:
  /// Returns the position of the piece's guard.
  std::size_t add(const Piece& piece, Place place, Access access, bool as_encoded = false) {
    if (access == Access::overwrite && !piece.whole()) access = Access::modify;
    const auto same = std::find_if(requests_.begin(), requests_.end(), [&](const EntryRequest& request) {
      return request.entry == piece.entry && request.place == place;
    });
    if (same == requests_.end()) {
      requests_.push_back({.entry = piece.entry, .place = place, .access = access, .as_encoded = as_encoded});
      return requests_.size() - 1;
    }
    if (same->access != access) same->access = Access::modify;
    return same - requests_.begin();
  }

  std::span<const EntryRequest> requests() const { return {requests_.data(), requests_.size()}; }

 private:
  boost::container::small_vector<EntryRequest, 4> requests_;
};

}  // namespace imgcache::detail
