#pragma once

#include <cstdint>
#include <string>

// What a cache tells of itself. Plain values, which threads may share as long as none changes them. Nothing
// here throws.

namespace imgcache {

/// Which of an image's copies are current. With none, the pixels are in a file and are read on demand.
struct Currency {
  bool cpu = false;
  bool gpu_rw = false;  ///< linear device memory
  bool gpu_ro = false;  ///< the array behind textures

  bool operator==(const Currency&) const = default;
};

/// Totals since the cache was made, and what is in use now.
struct Counters {
  std::int64_t hits = 0;       ///< requests for pixels that were already in that form on the device
  std::int64_t misses = 0;     ///< requests that needed a copy first
  std::int64_t evictions = 0;  ///< images or chunks that left the device and lived on elsewhere
  std::int64_t spills = 0;     ///< evictions that had to download first
  std::int64_t bytes_uploaded = 0;
  std::int64_t bytes_downloaded = 0;
  std::int64_t peak_bytes = 0;  ///< the most that used_bytes has been
  std::int64_t used_bytes = 0;
  std::int64_t used_slots = 0;
  std::int64_t derived_hits = 0;  ///< results that were remembered, not computed again
  std::int64_t host_bytes = 0;    ///< of images in host memory
  std::int64_t peak_host_bytes = 0;
  std::int64_t bytes_written_to_disk = 0;
  std::int64_t bytes_read = 0;  ///< of pixels, as the cache keeps them, from their files and the spill file
};

/// What on_spill is told.
struct Spill {
  std::uint64_t id = 0;  ///< Image::id() of the image, or of the images of a stack's chunk
  std::int64_t bytes = 0;
};

/// One step of Cache::trace(); `id` is as in Spill.
struct TraceEvent {
  enum class Kind { hit, miss, upload, download, device_copy, evict, spill, write_to_disk };
  Kind kind = Kind::hit;
  std::uint64_t id = 0;
  std::int64_t bytes = 0;

  bool operator==(const TraceEvent&) const = default;
};

/// "upload #12, 64 KiB".
std::string to_string(const TraceEvent& event);

}  // namespace imgcache
