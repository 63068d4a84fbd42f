#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "cache/lease.hpp"
#include "image/piece.hpp"

namespace imgcache::detail {

/// The claims of one acquisition. Those on one entry in one place share a lease, so that parts of a chunk can
/// be read and written together.
class ClaimSet {
 public:
  /// Returns the position of the piece's lease.
  std::size_t add(const Piece& piece, Place place, Access access) {
    if (access == Access::overwrite && !piece.whole()) access = Access::modify;
    const auto same = std::find_if(claims_.begin(), claims_.end(), [&](const Claim& claim) {
      return claim.entry == piece.entry && claim.place == place;
    });
    if (same == claims_.end()) {
      claims_.push_back({piece.entry, place, access});
      return claims_.size() - 1;
    }
    if (same->access != access) same->access = Access::modify;
    return same - claims_.begin();
  }

  std::span<const Claim> claims() const { return {claims_.data(), claims_.size()}; }

 private:
  boost::container::small_vector<Claim, 4> claims_;
};

}  // namespace imgcache::detail
