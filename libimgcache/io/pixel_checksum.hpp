#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "core/workers.hpp"
#include "io/format.hpp"

namespace imgcache::detail {

/// The CRC-32 of a run of a file's images. It takes their bytes in any order, from any thread, while they
/// are read for other work.
class PixelChecksum {
 public:
  /// Of the positions from `first` up to, not including, `last`, as pixels of `type`.
  PixelChecksum(std::shared_ptr<const Reader> reader, PixelType type, std::int64_t first, std::int64_t last);

  /// `first_pixel` counts from the file's first image. What it has seen, or does not cover, is ignored.
  void add(std::int64_t first_pixel, const void* pixels, std::int64_t count);
  /// Reads what nothing else has.
  std::uint32_t value(Workers& workers);

 private:
  /// The first run from `first` on that is not seen yet; empty at the end. Needs the mutex.
  std::pair<std::int64_t, std::int64_t> gap_from(std::int64_t first) const;
  void read(std::int64_t first_pixel, std::int64_t last_pixel, Workers& workers);

  std::shared_ptr<const Reader> reader_;
  PixelType type_;
  std::int64_t first_;  ///< in pixels, as all positions here
  std::int64_t last_;
  std::mutex mutex_;
  std::map<std::int64_t, std::int64_t> seen_;  ///< the start of each run, by its end
  std::uint32_t sum_ = 0;
};

}  // namespace imgcache::detail
