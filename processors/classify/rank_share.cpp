#include "classify/rank_share.hpp"

#include <cmath>
#include <string>

#include "core/portable.hpp"
#include "image/stack_state.hpp"

namespace imgcache::detail {

RankShare::RankShare(Communicator& ranks, std::int64_t particles)
    : ranks_(ranks),
      first_(divide_up(particles * ranks.rank(), ranks.size())),
      last_(divide_up(particles * (ranks.rank() + 1), ranks.size())) {}

void RankShare::broadcast(const Stack& images) const {
  if (ranks_.size() == 1) return;
  Packer pixels;
  if (ranks_.rank() == 0) pixels.put(images.to_vector());
  const std::string message = detail::broadcast(ranks_, std::move(pixels.bytes));
  if (ranks_.rank() == 0) return;
  const auto values = Unpacker(message).take<std::vector<float>>();
  for (std::int64_t position = 0; position < images.size();) {
    const Piece piece = piece_of(images, position);
    write_piece(piece, values.data() + position * images.shape().size());
    position += piece.count;
  }
}

void IterationTotals::add(const Alignment& before, const Alignment& now) {
  if (now.status != Status::ok) return;
  auto& [aligned, scores, compared, changed] = totals_;
  ++aligned;
  scores += std::llround(now.score * score_scale);
  if (before.reference < 0) return;
  ++compared;
  if (now.reference != before.reference) ++changed;
}

IterationEnd IterationTotals::combine(Communicator& ranks, std::int64_t iteration) {
  ranks.sum(totals_);
  const auto [aligned, scores, compared, changed] = totals_;
  const auto count = static_cast<double>(std::max<std::int64_t>(aligned, 1));
  return {iteration, static_cast<double>(scores) / score_scale / count, compared, changed};
}

}  // namespace imgcache::detail
