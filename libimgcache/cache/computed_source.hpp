#pragma once

#include <numeric>
#include <span>
#include <vector>

#include "cache/entry.hpp"

namespace imgcache::detail {

/// A Source that is also this makes its images on the device, from others in the cache. It is never read: an
/// acquisition calls compute() before it has locked or reserved anything, so that may use the cache freely.
class ComputedSource {
 public:
  virtual ~ComputedSource() = default;

  /// A new entry of floats with the images at these positions. Many threads may call it at once.
  virtual std::shared_ptr<Entry> compute(std::span<const std::int64_t> positions) const = 0;

  std::shared_ptr<Entry> compute_range(std::int64_t first, std::int64_t count) const {
    std::vector<std::int64_t> positions(count);
    std::iota(positions.begin(), positions.end(), first);
    return compute(positions);
  }
};

/// Null unless the entry can be computed again. Under the store's mutex.
inline std::shared_ptr<const ComputedSource> computed_source_of(const Entry& entry) {
  return std::dynamic_pointer_cast<const ComputedSource>(entry.source);
}

/// Whether it has to be computed before it can be read. The same.
inline bool awaits_computing(const Entry& entry) {
  return entry.current == Places(Place::stored) && computed_source_of(entry) != nullptr;
}

}  // namespace imgcache::detail
