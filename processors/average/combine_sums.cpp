#include <algorithm>
#include <imgcache/core/bytes.hpp>

#include "average/class_sums.hpp"
#include "image/stack_state.hpp"

namespace imgcache::detail {

void ClassSums::combine(Communicator& ranks) {
  if (ranks.size() == 1) return;
  ranks.sum(counts_);
  // The groups are the same for all ranks, although their chunks may not be.
  const std::int64_t class_size = parts_ * sum_size_;
  const std::int64_t group = std::max<std::int64_t>(16_MiB / bytes_of<std::int64_t>(class_size), 1);
  for (std::int64_t first = 0; first < sums_.size(); first += group) {
    const Stack classes = sums_.slice(first, std::min(first + group, sums_.size()));
    std::vector<std::int64_t> values(classes.size() * class_size);
    const auto for_each_piece = [&](const auto& copy) {
      for (std::int64_t position = 0; position < classes.size();) {
        const Piece piece = piece_of(classes, position);
        copy(piece, reinterpret_cast<float*>(values.data() + position * class_size));
        position += piece.count;
      }
    };
    for_each_piece([](const Piece& piece, float* bytes) { read_piece(piece, bytes); });
    ranks.sum(values);
    for_each_piece([](const Piece& piece, const float* bytes) { write_piece(piece, bytes); });
  }
}

}  // namespace imgcache::detail
