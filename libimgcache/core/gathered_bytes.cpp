#include "core/gathered_bytes.hpp"

#include <algorithm>

namespace imgcache::detail {

void GatheredBytes::add(std::int64_t offset, std::int64_t bytes) {
  if (bytes == 0) return;
  if (extents_.empty() || extents_.back().shift != offset - size_) extents_.push_back({0, offset - size_});
  extents_.back().end = size_ += bytes;
}

void GatheredBytes::read(std::int64_t first, std::span<std::byte> to) const {
  for (auto extent = std::ranges::upper_bound(extents_, first, {}, &Extent::end);
       extent != extents_.end() && !to.empty(); ++extent) {
    const std::int64_t count = std::min<std::int64_t>(extent->end - first, std::ssize(to));
    read_(first + extent->shift, to.first(count));
    to = to.subspan(count);
    first += count;
  }
  std::ranges::fill(to, std::byte{0});
}

}  // namespace imgcache::detail
