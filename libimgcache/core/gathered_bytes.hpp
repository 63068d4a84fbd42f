#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace imgcache::detail {

/// Pieces of a file as one run of bytes. Neighbours are read together.
class GatheredBytes {
 public:
  using Read = std::function<void(std::int64_t offset, std::span<std::byte> bytes)>;

  explicit GatheredBytes(Read read) : read_(std::move(read)) {}

  void add(std::int64_t offset, std::int64_t bytes);
  std::int64_t size() const { return size_; }
  /// Gives zeros beyond the end. For many threads at once.
  void read(std::int64_t first, std::span<std::byte> to) const;

 private:
  struct Extent {
    std::int64_t end;    ///< among the gathered bytes
    std::int64_t shift;  ///< from there to the file
  };

  Read read_;
  std::vector<Extent> extents_;
  std::int64_t size_ = 0;
};

}  // namespace imgcache::detail
