#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/number_type.hpp"

// Parts of arrays with any number of axes. The slowest axis comes first, and a block is in C order.

namespace imgcache::detail {

using Lengths = boost::container::small_vector<std::int64_t, 6>;

/// Evenly spaced pixels of an array, and where each of them goes.
struct ArrayPart {  // NOLINT(bugprone-exception-escape): moving a small_vector allocates nothing
  struct Range {
    std::int64_t start = 0;
    std::int64_t count = 1;
    std::int64_t step = 1;    ///< positive
    std::int64_t stride = 0;  ///< in the target, where it may be negative
  };

  /// All of an array, in its own order.
  static ArrayPart whole(const Lengths& lengths, PixelPointer to);

  Lengths counts() const;
  /// Its last place along each axis.
  Lengths last() const;
  std::int64_t size() const;
  /// Whether its pixels go one after another, in the array's order.
  bool is_dense() const;
  /// The same pixels, counted from `corner`.
  ArrayPart from(const Lengths& corner) const;
  /// Its pixels in an array that holds nothing else.
  ArrayPart packed() const;
  /// Without the first axes, on which it must have one place.
  ArrayPart after(std::size_t axes) const;

  boost::container::small_vector<Range, 6> ranges;
  PixelPointer to;
};

/// The length of a block that an axis never leaves.
constexpr std::int64_t whole_axis = INT64_MAX / 2;

/// With the array cut into blocks, calls `visit(corner, within)` for each block that holds some of the part.
void for_each_block(const ArrayPart& part, const Lengths& block,
                    const std::function<void(const Lengths&, const ArrayPart&)>& visit);

/// Cuts a part into pieces of about `pixels`, so that no block is in two of them.
std::vector<ArrayPart> split(const ArrayPart& part, Lengths block, std::int64_t pixels);

/// Takes a part from an array in memory.
void copy_part(NumberType type, const std::byte* array, const Lengths& lengths, const ArrayPart& part);

/// For a source that can only give a part's pixels one after another: `fill` writes them so, as `type`.
void fill_part(NumberType type, const ArrayPart& part, const std::function<void(std::byte*)>& fill);

using ReadAt = std::function<void(std::int64_t offset, std::span<std::byte> bytes)>;

/// Takes a part from an array that lies at `offset` in a file. It reads across small gaps, and no others.
void read_part(NumberType type, const ReadAt& read_at, std::int64_t offset, const Lengths& lengths,
               const ArrayPart& part);

/// Makes a byte of each half of a byte, in rows of `columns` that each start on a byte.
void unpack_four_bits(const std::byte* packed, std::int64_t rows, std::int64_t columns, bool low_first,
                      std::byte* to);

}  // namespace imgcache::detail
