#include "classify/rank_share.hpp"

#include "core/portable.hpp"

namespace imgcache::detail {

RankShare::RankShare(Communicator& ranks, std::int64_t particles)
    : ranks_(&ranks),
      first_(divide_up(particles * ranks.rank(), ranks.size())),
      last_(divide_up(particles * (ranks.rank() + 1), ranks.size())) {}

RankShare RankShare::among(const std::vector<std::int64_t>& positions) const {
  RankShare rest = *this;
  rest.first_ = std::ranges::lower_bound(positions, first_) - positions.begin();
  rest.last_ = std::ranges::lower_bound(positions, last_) - positions.begin();
  return rest;
}

}  // namespace imgcache::detail
