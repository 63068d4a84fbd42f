#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/number_type.hpp"
#include "io/file/input_file.hpp"

// HDF5's shuffle and deflate filters, undone without HDF5 and so by many threads at once.

namespace imgcache::detail {

/// No stream inflates to more than this many times its size.
constexpr std::int64_t best_deflation = 1032;

/// Inflates the stream at the start of `stored`, and takes it off. False unless it just fills `bytes`.
[[nodiscard]] bool inflate_next(std::span<const std::byte>& stored, std::span<std::byte> bytes);

/// A shuffled chunk holds the first byte of every pixel, then the second, and so on.
void unshuffle(int pixel_bytes, std::span<const std::byte> planes, std::byte* pixels);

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

/// Reads the whole dataset, of `count` pixels. False if the runs hold anything else than its chunks.
[[nodiscard]] bool read_chunks(const InputFile& file, const ChunkRuns& chunks, NumberType type,
                               PixelPointer to, std::int64_t count);

}  // namespace imgcache::detail
