#include "io/array/array_part.hpp"

#include <imgcache/core/bytes.hpp>
#include <memory>
#include <vector>

#include "core/portable.hpp"

namespace imgcache::detail {
namespace {

/// Strides are in pixels.
struct CopyLoop {
  std::int64_t count;
  std::int64_t from;
  std::int64_t to;
};

using CopyLoops = boost::container::small_vector<CopyLoop, 6>;

/// Outermost first, and as few as will do. `first` becomes the place of the part's first pixel.
CopyLoops loops_of(const Lengths& lengths, const ArrayPart& part, std::int64_t& first) {
  CopyLoops loops;
  std::int64_t stride = 1;
  first = 0;
  for (std::size_t axis = lengths.size(); axis-- > 0; stride *= lengths[axis]) {
    const ArrayPart::Range& range = part.ranges[axis];
    first += range.start * stride;
    if (range.count == 1) continue;
    const CopyLoop loop{range.count, range.step * stride, range.stride};
    if (!loops.empty() && loop.from == loops[0].count * loops[0].from &&
        loop.to == loops[0].count * loops[0].to) {
      loops[0].count *= loop.count;
    } else {
      loops.insert(loops.begin(), loop);
    }
  }
  return loops;
}

template <std::size_t bytes>
void gather(const std::byte* from, std::int64_t stride, std::int64_t count, std::byte* to) {
  for (std::int64_t i = 0; i < count; ++i) std::memcpy(to + i * bytes, from + i * stride * bytes, bytes);
}

/// To adjacent pixels.
void copy_row(NumberType type, const std::byte* from, CopyLoop row, PixelPointer to) {
  if (row.from == 1) return decode(type, from, to, row.count);
  constexpr std::int64_t most = 512;
  std::array<std::byte, most * sizeof(double)> gathered;
  const auto gather_sized = type.bytes == 1   ? gather<1>
                            : type.bytes == 2 ? gather<2>
                            : type.bytes == 4 ? gather<4>
                                              : gather<8>;
  for (std::int64_t done = 0; done < row.count; done += most) {
    const std::int64_t count = std::min(most, row.count - done);
    gather_sized(from + done * row.from * type.bytes, row.from, count, gathered.data());
    decode(type, gathered.data(), to + done, count);
  }
}

void copy_rows(NumberType type, const std::byte* from, std::span<const CopyLoop> loops, PixelPointer to) {
  if (loops.size() == 1) return copy_row(type, from, loops[0], to);
  for (std::int64_t i = 0; i < loops[0].count; ++i)
    copy_rows(type, from + i * loops[0].from * type.bytes, loops.subspan(1), to + i * loops[0].to);
}

/// In the target's order, as the source is small enough for the processor's cache.
void copy_loops(NumberType type, const std::byte* from, CopyLoops loops, PixelPointer to) {
  for (CopyLoop& loop : loops) {
    if (loop.to > 0) continue;
    from += (loop.count - 1) * loop.from * type.bytes;
    to = to + (loop.count - 1) * loop.to;
    loop = {loop.count, -loop.from, -loop.to};
  }
  std::ranges::sort(loops, std::greater(), &CopyLoop::to);
  if (loops.empty() || loops.back().to != 1) loops.push_back({1, 1, 1});
  copy_rows(type, from, {loops.data(), loops.size()}, to);
}

class PartReader {
 public:
  PartReader(NumberType type, const ReadAt& read_at) : type_(type), read_at_(read_at) {}

  void read(std::int64_t offset, CopyLoops loops, PixelPointer to) {
    const std::int64_t span = dense_span(loops);
    const bool is_one_run = loops.size() == 1 && loops[0].from == 1 && loops[0].to == 1;
    if (is_one_run && type_ == number_type(to.type)) return read_at_(offset, {to.data, to.data + span});
    if (span > 0 && span <= piece_bytes) {
      if (std::ssize(stored_) < span) stored_.resize(span);
      read_at_(offset, std::span(stored_).first(span));
      return copy_loops(type_, stored_.data(), std::move(loops), to);
    }
    const CopyLoop outer = loops[0];
    const std::int64_t together =
        span > 0 ? std::max<std::int64_t>(piece_bytes / (outer.from * type_.bytes), 1) : 1;
    for (std::int64_t i = 0; i < outer.count; i += together) {
      CopyLoops inner = loops;
      inner[0].count = std::min(together, outer.count - i);
      if (inner[0].count == 1) inner.erase(inner.begin());
      read(offset + i * outer.from * type_.bytes, std::move(inner), to + i * outer.to);
    }
  }

 private:
  /// It stays in the processor's cache between reading and decoding.
  static constexpr std::int64_t piece_bytes = 256_KiB;

  /// The bytes from the first pixel to the last, or 0 if a gap among them is worth another system call.
  std::int64_t dense_span(const CopyLoops& loops) const {
    std::int64_t span = type_.bytes;
    for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
      const std::int64_t gap = loop->from * type_.bytes - span;
      if (gap > (span < 64 ? 4_KiB : 256)) return 0;
      span += (loop->count - 1) * loop->from * type_.bytes;
    }
    return span;
  }

  NumberType type_;
  const ReadAt& read_at_;
  std::vector<std::byte> stored_;
};

void visit_blocks(ArrayPart& part, const Lengths& block, Lengths& corner, std::size_t axis,
                  const std::function<void(const Lengths&, const ArrayPart&)>& visit) {
  if (axis == block.size()) return visit(corner, part);
  const ArrayPart::Range all = part.ranges[axis];
  const PixelPointer to = part.to;
  ArrayPart::Range& range = part.ranges[axis];
  for (std::int64_t done = 0; done < all.count; done += range.count) {
    range.start = all.start + done * all.step;
    corner[axis] = range.start - range.start % block[axis];
    range.count = std::min(all.count - done, divide_up(corner[axis] + block[axis] - range.start, all.step));
    part.to = to + done * all.stride;
    visit_blocks(part, block, corner, axis + 1, visit);
  }
  range = all;
  part.to = to;
}

}  // namespace

ArrayPart ArrayPart::whole(const Lengths& lengths, PixelPointer to) {
  ArrayPart part{{}, to};
  part.ranges.resize(lengths.size());
  std::int64_t stride = 1;
  for (std::size_t axis = lengths.size(); axis-- > 0; stride *= lengths[axis])
    part.ranges[axis] = {.count = lengths[axis], .stride = stride};
  return part;
}

Lengths ArrayPart::counts() const {
  Lengths all;
  for (const Range& range : ranges) all.push_back(range.count);
  return all;
}

Lengths ArrayPart::last() const {
  Lengths places;
  for (const Range& range : ranges) places.push_back(range.start + (range.count - 1) * range.step);
  return places;
}

std::int64_t ArrayPart::size() const {
  std::int64_t pixels = 1;
  for (const Range& range : ranges) pixels *= range.count;
  return pixels;
}

bool ArrayPart::is_dense() const {
  return std::ranges::equal(ranges, whole(counts(), to).ranges, [](const Range& a, const Range& b) {
    return a.count == 1 || a.stride == b.stride;
  });
}

ArrayPart ArrayPart::from(const Lengths& corner) const {
  ArrayPart part = *this;
  for (std::size_t axis = 0; axis < ranges.size(); ++axis) part.ranges[axis].start -= corner[axis];
  return part;
}

ArrayPart ArrayPart::packed() const {
  ArrayPart part = *this;
  for (Range& range : part.ranges) range = {.count = range.count, .stride = range.stride};
  return part;
}

ArrayPart ArrayPart::after(std::size_t axes) const {
  return {{ranges.begin() + static_cast<std::ptrdiff_t>(axes), ranges.end()}, to};
}

void for_each_block(const ArrayPart& part, const Lengths& block,
                    const std::function<void(const Lengths&, const ArrayPart&)>& visit) {
  ArrayPart within = part;
  Lengths corner(block.size());
  visit_blocks(within, block, corner, 0, visit);
}

std::vector<ArrayPart> split(const ArrayPart& part, Lengths block, std::int64_t pixels) {
  const auto in_block = [&](std::size_t axis) {
    return std::min(part.ranges[axis].count, divide_up(block[axis], part.ranges[axis].step));
  };
  for (std::size_t axis = block.size(); axis-- > 0;) {
    std::int64_t held = 1;
    for (std::size_t each = 0; each < block.size(); ++each) held *= in_block(each);
    const std::int64_t wanted = in_block(axis) * divide_up(pixels, held);
    if (wanted < part.ranges[axis].count) {
      block[axis] *= divide_up(wanted * part.ranges[axis].step, block[axis]);
      break;
    }
    block[axis] = whole_axis;
  }
  std::vector<ArrayPart> pieces;
  for_each_block(part, block,
                 [&](const Lengths& /*corner*/, const ArrayPart& piece) { pieces.push_back(piece); });
  return pieces;
}

void copy_part(NumberType type, const std::byte* array, const Lengths& lengths, const ArrayPart& part) {
  std::int64_t first = 0;
  CopyLoops loops = loops_of(lengths, part, first);
  copy_loops(type, array + first * type.bytes, std::move(loops), part.to);
}

void fill_part(NumberType type, const ArrayPart& part, const std::function<void(std::byte*)>& fill) {
  if (part.is_dense() && type == number_type(part.to.type)) return fill(part.to.data);
  const auto pixels = std::make_unique_for_overwrite<std::byte[]>(part.size() * type.bytes);
  fill(pixels.get());
  copy_part(type, pixels.get(), part.counts(), part.packed());
}

void read_part(NumberType type, const ReadAt& read_at, std::int64_t offset, const Lengths& lengths,
               const ArrayPart& part) {
  std::int64_t first = 0;
  CopyLoops loops = loops_of(lengths, part, first);
  PartReader(type, read_at).read(offset + first * type.bytes, std::move(loops), part.to);
}

void unpack_four_bits(const std::byte* packed, std::int64_t rows, std::int64_t columns, bool low_first,
                      std::byte* to) {
  const auto half = [low_first](std::byte pair, bool first) {
    return first == low_first ? pair & std::byte{15} : pair >> 4;
  };
  for (std::int64_t row = 0; row < rows; ++row, packed += divide_up(columns, 2), to += columns) {
    for (std::int64_t x = 0; x < columns / 2; ++x) {
      const std::byte pair = packed[x];
      to[2 * x] = half(pair, true);
      to[2 * x + 1] = half(pair, false);
    }
    if (columns % 2 != 0) to[columns - 1] = half(packed[columns / 2], true);
  }
}

}  // namespace imgcache::detail
