#include "io/formats/tiff_page.hpp"

#include <fmt/core.h>

#include "io/file/limits.hpp"

namespace imgcache::detail {
namespace {

/// The most bytes that one stored byte can stand for.
std::int64_t best_ratio_of(std::uint16_t compression) {
  switch (compression) {
    case COMPRESSION_NONE:
      return 1;
    case COMPRESSION_PACKBITS:
      return 64;
    case COMPRESSION_ADOBE_DEFLATE:
    case COMPRESSION_DEFLATE:
      return 1032;
    case COMPRESSION_LZW:
      return 4096;
    default:
      return 32768;  // Zstandard's
  }
}

}  // namespace

TiffPage::TiffPage(const TiffInput& input, const InputFile& file, std::int64_t number)
    : input_(input), file_(file), number_(number), tiled_(TIFFIsTiled(input.get()) != 0), type_(find_type()) {
  const auto length = [&](std::uint32_t tag) { return std::int64_t{input.field<std::uint32_t>(tag)}; };
  shape_ = {length(TIFFTAG_IMAGEWIDTH), length(TIFFTAG_IMAGELENGTH)};
  block_ = tiled_ ? Shape{length(TIFFTAG_TILEWIDTH), length(TIFFTAG_TILELENGTH)}
                  : Shape{shape_.nx, std::min(length(TIFFTAG_ROWSPERSTRIP), shape_.ny)};
  for (const std::int64_t side : {shape_.nx, shape_.ny, block_.nx, block_.ny}) {
    if (side >= 1 && side <= limits::axis_length) continue;
    refuse(fmt::format("has a side of {} pixels; the limit is 1 to {}", side, limits::axis_length));
  }
  check_blocks();
}

void TiffPage::refuse(const std::string& cause) const {
  throw FileError(file_.path(), fmt::format("TIFF page {} {}", number_, cause));
}

PixelType TiffPage::find_type() const {
  using Kind = PixelType::Kind;
  if (const auto samples = input_.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL); samples != 1) {
    refuse(fmt::format("has {} samples in a pixel; only grey images are supported", samples));
  }
  const int bits = input_.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const int format = input_.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
  if (bits == 8 || bits == 16 || bits == 32 || bits == 64) {
    if (format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID) return {Kind::unsigned_integer, bits / 8};
    if (format == SAMPLEFORMAT_INT) return {Kind::signed_integer, bits / 8};
    if (format == SAMPLEFORMAT_IEEEFP && bits > 8) return {Kind::floating, bits / 8};
  }
  refuse(
      fmt::format("has samples of {} bits in format {}; integers and floats of 8, 16, 32 or 64 are supported",
                  bits, format));
}

std::int64_t TiffPage::stored_rows(std::int64_t y) const {
  return tiled_ ? block_.ny : std::min(block_.ny, shape_.ny - y);
}

void TiffPage::check_blocks() const {
  const auto compression = input_.field<std::uint16_t>(TIFFTAG_COMPRESSION);
  if (TIFFIsCODECConfigured(compression) == 0) {
    refuse(fmt::format("has compression {}, which this libtiff cannot undo", compression));
  }
  if (input_.field<std::uint32_t>(TIFFTAG_IMAGEDEPTH) > 1) refuse("is a volume, which is not supported");
  const auto size = static_cast<std::uint64_t>(file_.size());
  std::uint64_t total = 0;  // blocks that share their bytes must not make a small file a huge one
  std::uint32_t block = 0;
  for (std::int64_t y = 0; y < shape_.ny; y += block_.ny) {
    const auto least = static_cast<std::uint64_t>((stored_rows(y) * block_.nx * type_.bytes - 1) /
                                                  best_ratio_of(compression));
    for (std::int64_t x = 0; x < shape_.nx; x += block_.nx, ++block) {
      const std::uint64_t offset = TIFFGetStrileOffset(input_.get(), block);
      const std::uint64_t bytes = TIFFGetStrileByteCount(input_.get(), block);
      total += least + 1;
      if (bytes > least && offset > 0 && offset <= size && bytes <= size - offset && total <= size) continue;
      throw FileError(file_.path(), fmt::format("is truncated: it does not hold all of TIFF page {} ({})",
                                                number_, to_string(shape_)));
    }
  }
}

void TiffPage::read(float* pixels, TiffRows first) const {
  const std::int64_t row_bytes = block_.nx * type_.bytes;
  const auto stored = std::make_unique_for_overwrite<std::byte[]>(block_.ny * row_bytes);
  const auto read_block = tiled_ ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  std::uint32_t block = 0;
  for (std::int64_t y = 0; y < shape_.ny; y += block_.ny) {
    const std::int64_t bytes = stored_rows(y) * row_bytes;
    for (std::int64_t x = 0; x < shape_.nx; x += block_.nx, ++block) {
      if (read_block(input_.get(), block, stored.get(), bytes) != bytes)
        input_.fail(fmt::format("page {}", number_));
      for (std::int64_t row = 0; row < std::min(block_.ny, shape_.ny - y); ++row) {
        float* to = pixels + (first == TiffRows::top ? y + row : shape_.ny - 1 - y - row) * shape_.nx + x;
        decode(type_, stored.get() + row * row_bytes, {to, to + std::min(block_.nx, shape_.nx - x)});
      }
    }
  }
}

}  // namespace imgcache::detail
