#include "io/tiff/lzw_index.hpp"

#include <algorithm>

namespace imgcache::detail {

void LzwIndex::add(const TiffInput& input, const TiffPage& page) {
  constexpr std::size_t most_strips = 1 << 20;  // so that no file's index grows without a bound
  if (given_up_) return;
  const auto rows = page.lzw_rows();
  const auto strips = rows ? input.strips() : std::nullopt;
  if (!rows || !strips || (!strips_.empty() && *rows != rows_) ||
      std::ssize(*strips) != divide_up(rows->height, rows->strip_height) ||
      strips_.size() + strips->size() > most_strips ||
      std::ranges::max(*strips, {}, &TiffStrip::bytes).bytes > LzwStrip::most_bytes) {
    given_up_ = true;
    strips_ = std::vector<TiffStrip>();
    return;
  }
  rows_ = *rows;
  strips_.insert(strips_.end(), strips->begin(), strips->end());
}

void LzwIndex::gather(std::int64_t page, LzwPages& pages) const {
  auto strip = strips_.begin() + page * divide_up(rows_.height, rows_.strip_height);
  for (int y = 0; y < rows_.height; y += rows_.strip_height, ++strip) {
    const int decoded = std::min(rows_.strip_height, rows_.height - y) * rows_.samples() * rows_.pixel_bytes;
    pages.strips.push_back({pages.bytes.size(), static_cast<int>(strip->bytes), decoded});
    pages.bytes.add(strip->offset, strip->bytes);
  }
}

}  // namespace imgcache::detail
