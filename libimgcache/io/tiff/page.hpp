#pragma once

#include <cstdint>
#include <imgcache/core/shape.hpp>

#include "core/compressed_images.hpp"
#include "io/array/array_part.hpp"
#include "io/tiff/input.hpp"

namespace imgcache::detail {

/// The page that a TiffInput is at, as an array: rows and columns, and before or after them any samples
/// beyond one. A block is a tile, or a strip, which is a tile as wide as the page.
class TiffPage {
 public:
  /// Throws unless the file could hold its pixels. `number` is for errors. If it is `packed`, as by SerialEM,
  /// each of its bytes holds two pixels.
  TiffPage(const TiffInput& input, const InputFile& file, std::int64_t number, bool packed);

  Shape shape() const { return shape_; }
  std::int64_t samples() const { return samples_; }
  bool has_samples_first() const { return samples_ > 1 && planar_; }
  Lengths lengths() const { return with_samples(shape_, samples_); }
  Lengths block() const { return with_samples(block_, 1); }
  /// In this machine's byte order, as libtiff gives them. Four bits are given as a byte.
  NumberType type() const { return type_; }
  bool has_four_bits() const { return four_bits_; }
  /// Where its pixels lie, if plainly and in one piece.
  std::optional<std::int64_t> offset() const { return offset_; }
  /// Nothing unless it is in LZW strips that a device can decode.
  std::optional<StoredRows> lzw_rows() const;

  void read(const ArrayPart& part) const;

 private:
  [[noreturn]] void refuse(const std::string& cause) const;
  void find_type();
  void check_blocks();
  Lengths with_samples(Shape shape, std::int64_t planes) const;
  /// How many rows of the block that starts at row `y` are stored.
  std::int64_t stored_rows(std::int64_t y) const;
  /// Of a row of a block.
  std::int64_t row_bytes() const;

  const TiffInput& input_;
  const InputFile& file_;
  std::int64_t number_;
  bool tiled_;
  bool planar_;
  std::int64_t samples_;
  bool packed_;
  bool four_bits_ = false;
  Shape shape_;
  Shape block_;
  NumberType type_;
  std::optional<std::int64_t> offset_;
};

}  // namespace imgcache::detail
