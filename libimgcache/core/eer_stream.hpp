#pragma once

#include <cstdint>

#include "core/portable.hpp"

// The stream of an EER frame, for the CPU and the GPU. Its bits come lowest first. A code is a run of empty
// pixels and then, unless the run is the longest, the place of an electron within the next pixel.

namespace imgcache::detail {

struct EerCode {
  static constexpr int most_bits = 16;
  static constexpr int most_run_bits = 12;

  int run_bits = 7;
  int x_bits = 2;
  int y_bits = 2;
  bool fixed_length = false;  ///< the longest run has sub-pixel bits too, which mean nothing

  constexpr int bits() const { return run_bits + x_bits + y_bits; }
  constexpr int longest_run() const { return (1 << run_bits) - 1; }
  constexpr bool operator==(const EerCode&) const = default;
};

/// Where a code starts, and the pixel that its run starts at.
struct EerCursor {
  int bit = 0;
  int pixel = 0;
};

/// Some of a frame's pixels, or all. It lies in an array of words, with two spare ones after the last stream.
struct EerStream {
  static constexpr std::int64_t most_bytes = std::int64_t{1} << 27;
  static constexpr std::int64_t most_pixels = std::int64_t{1} << 28;
  static constexpr int spare_words = 2;

  std::int64_t first_word = 0;
  int begin = 0;  ///< in bits from that word
  int end = 0;
  int first_pixel = 0;
  int pixels = 0;
  int image = 0;  ///< that its electrons are added to

  /// No code starts here or later.
  constexpr int stop(EerCode code) const { return end - code.run_bits + 1; }

  /// Calls `visit(pixel, sub-pixel bits)` for the electrons of the codes that start before bit `until`, which
  /// is at most stop(). It halts before a code whose run reaches pixel `limit`.
  template <class Visit>
  IMGCACHE_INLINE EerCursor walk(const std::uint32_t* words, EerCode code, EerCursor at, int until, int limit,
                                 Visit visit) const {
    if (at.bit >= until) return at;
    const int longest = code.longest_run();
    const int long_bits = code.bits();
    const int short_bits = code.fixed_length ? long_bits : code.run_bits;
    const std::uint32_t* next = words + first_word + at.bit / 32;
    std::uint64_t window = *next++ >> at.bit % 32;
    int held = 32 - at.bit % 32;
    while (at.bit < until) {
      if (held < EerCode::most_bits) {
        window |= std::uint64_t{*next++} << held;
        held += 32;
      }
      const auto bits = static_cast<std::uint32_t>(window);
      const auto run = static_cast<int>(bits & longest);
      if (at.pixel + run >= limit) break;
      at.pixel += run;
      if (run != longest) visit(at.pixel++, bits >> code.run_bits);
      const int used = run != longest ? long_bits : short_bits;
      window >>= used;
      held -= used;
      at.bit += used;
    }
    return at;
  }

  /// Whether a walk to the end that halted here has covered exactly its pixels.
  IMGCACHE_INLINE bool is_whole_at(const std::uint32_t* words, EerCode code, EerCursor at) const {
    if (at.pixel == pixels) return at.bit <= end;
    if (at.bit >= stop(code)) return false;
    const std::uint32_t* word = words + first_word + at.bit / 32;
    const std::uint64_t window = (word[0] | std::uint64_t{word[1]} << 32) >> at.bit % 32;
    return at.pixel + static_cast<int>(window & code.longest_run()) == pixels;
  }
};

/// The images that electrons are counted in.
struct EerGrid {
  int width = 0;  ///< of a frame, in the camera's pixels
  int height = 0;
  int fine_bits = 0;  ///< each of those is divided 2^this times along each axis

  constexpr std::int64_t size() const { return std::int64_t{width} * height << 2 * fine_bits; }

  constexpr std::int64_t place(EerCode code, int pixel, std::uint32_t within) const {
    if (fine_bits == 0) return pixel;
    const int x = (pixel % width << fine_bits) + finer(within, code.x_bits);
    const int y = (pixel / width << fine_bits) + finer(within >> code.x_bits, code.y_bits);
    return (std::int64_t{y} * width << fine_bits) + x;
  }

 private:
  /// The offsets from a pixel's centre are signed.
  constexpr int finer(std::uint32_t offset, int bits) const {
    return static_cast<int>(((offset & ((1U << bits) - 1)) ^ 1U << (bits - 1)) >> (bits - fine_bits));
  }
};

}  // namespace imgcache::detail
