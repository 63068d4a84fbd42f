#pragma once

#include <cstdint>
#include <imgcache/core/shape.hpp>
#include <imgcache/io/file_info.hpp>

#include "io/formats/tiff_input.hpp"
#include "io/pixel_type.hpp"

namespace imgcache::detail {

/// The page that a TiffInput is at. A block is a tile, or a strip, which is a tile as wide as the page.
class TiffPage {
 public:
  /// Throws unless the page is grey, and the file could hold its pixels. `number` is for errors.
  TiffPage(const TiffInput& input, const InputFile& file, std::int64_t number);

  Shape shape() const { return shape_; }
  /// In this machine's byte order, as libtiff gives them.
  PixelType type() const { return type_; }

  /// `first` is the row of the page that comes first in `pixels`.
  void read(float* pixels, TiffRows first) const;

 private:
  [[noreturn]] void refuse(const std::string& cause) const;
  PixelType find_type() const;
  void check_blocks() const;
  /// How many rows of the block that starts at row `y` are stored.
  std::int64_t stored_rows(std::int64_t y) const;

  const TiffInput& input_;
  const InputFile& file_;
  std::int64_t number_;
  bool tiled_;
  Shape shape_;
  Shape block_;
  PixelType type_;
};

}  // namespace imgcache::detail
