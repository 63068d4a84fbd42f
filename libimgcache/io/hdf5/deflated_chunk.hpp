#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "io/pixel_type.hpp"

// HDF5's shuffle and deflate filters, undone without HDF5 and so by many threads at once.

namespace imgcache::detail {

/// No stream inflates to more than this many times its size.
constexpr std::size_t best_deflation = 1032;

/// What was done to one chunk's pixels, in this order.
struct ChunkCoding {
  PixelType type;
  bool shuffled = false;
  bool deflated = false;
};

/// Where a dataset lies whose chunks are all deflated, and hold its pixels in order. A deflated stream marks
/// its own end, so chunks that touch in the file make one run.
struct ChunkRuns {
  struct Run {
    std::int64_t offset = 0;
    std::int64_t bytes = 0;
  };

  std::vector<Run> runs;
  std::uint32_t chunk_pixels = 0;
  bool shuffled = false;
};

/// Reads the whole dataset. False if the runs hold anything else than its chunks.
[[nodiscard]] bool read_chunks(const InputFile& file, const ChunkRuns& chunks, PixelType type,
                               std::span<float> pixels);

/// Replaces a chunk's stored bytes by those of its `count` pixels, for decode(). False if they are damaged.
[[nodiscard]] bool unpack_chunk(ChunkCoding coding, std::size_t count, std::vector<std::byte>& bytes);

}  // namespace imgcache::detail
