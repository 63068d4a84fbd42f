#pragma once

#include <variant>
#include <vector>

#include "core/deflated_streams.hpp"
#include "core/eer_stream.hpp"
#include "core/gathered_bytes.hpp"

namespace imgcache::detail {

/// Frames whose electrons are counted in images. No count can pass what a pixel holds.
struct EerFrames {
  GatheredBytes bytes;
  EerCode code;
  EerGrid grid;
  int pixel_bytes = 1;
  std::vector<EerStream> streams{};
};

/// One of TIFF's LZW streams.
struct LzwStrip {
  static constexpr std::int64_t most_bytes = std::int64_t{1} << 27;
  static constexpr std::int64_t most_decoded = std::int64_t{1} << 30;

  std::int64_t start = 0;  ///< among the gathered bytes
  int bytes = 0;
  int decoded = 0;  ///< the bytes that it stands for
};

/// How a TIFF page's rows are stored, once they are decompressed.
struct StoredRows {
  enum class Packing { none, low_half_first, high_half_first };

  int width = 0;   ///< in pixels
  int height = 0;  ///< of a page
  int strip_height = 0;
  int pixel_bytes = 1;
  Packing packing = Packing::none;  ///< of two pixels in a byte
  bool swapped = false;             ///< not in this machine's byte order
  bool differences = false;         ///< each sample is stored less the one before it

  constexpr int samples() const { return packing == Packing::none ? width : (width + 1) / 2; }
  constexpr bool operator==(const StoredRows&) const = default;
};

/// The strips of whole pages, in order.
struct LzwPages {
  GatheredBytes bytes;
  StoredRows rows;
  bool reversed_rows = false;  ///< y = 0 is stored last
  std::vector<LzwStrip> strips{};
};

/// Images as their file holds them, for a device to decode. They read from the file, which must stay open.
struct CompressedImages {
  std::variant<DeflatedStreams, EerFrames, LzwPages> stored;
};

}  // namespace imgcache::detail
