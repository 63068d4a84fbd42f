#include "io/tiff/page.hpp"

#include <fmt/core.h>

#include "core/portable.hpp"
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

TiffPage::TiffPage(const TiffInput& input, const InputFile& file, std::int64_t number, bool packed)
    : input_(input),
      file_(file),
      number_(number),
      tiled_(TIFFIsTiled(input.get()) != 0),
      planar_(input.field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE),
      samples_(input.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL)),
      packed_(packed) {
  find_type();
  const auto length = [&](std::uint32_t tag) { return std::int64_t{input.field<std::uint32_t>(tag)}; };
  const int in_sample = packed ? 2 : 1;
  shape_ = {in_sample * length(TIFFTAG_IMAGEWIDTH), length(TIFFTAG_IMAGELENGTH)};
  block_ = tiled_ ? Shape{in_sample * length(TIFFTAG_TILEWIDTH), length(TIFFTAG_TILELENGTH)}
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

void TiffPage::find_type() {
  using Kind = NumberType::Kind;
  constexpr std::int64_t most_samples = 1024;
  if (samples_ < 1 || samples_ > most_samples)
    refuse(fmt::format("has {} samples in a pixel; the limit is 1 to {}", samples_, most_samples));
  if (samples_ > 1 && input_.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR)
    refuse("is in colour, as YCbCr, which is not supported");
  const int bits = input_.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const int format = input_.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
  type_ = {format == SAMPLEFORMAT_INT      ? Kind::signed_integer
           : format == SAMPLEFORMAT_IEEEFP ? Kind::floating
                                           : Kind::unsigned_integer,
           std::max(bits / 8, 1)};
  four_bits_ = bits == (packed_ ? 8 : 4) && samples_ == 1 && type_.kind == Kind::unsigned_integer;
  const bool is_whole_bytes =
      bits == 16 || bits == 32 || bits == 64 || (bits == 8 && type_.kind != Kind::floating);
  if (format <= SAMPLEFORMAT_VOID && (four_bits_ || (is_whole_bytes && !packed_))) return;
  refuse(fmt::format(
      "has samples of {} bits in format {}; integers and floats of 4, 8, 16, 32 or 64 are supported", bits,
      format));
}

Lengths TiffPage::with_samples(Shape shape, std::int64_t planes) const {
  if (samples_ == 1) return {shape.ny, shape.nx};
  return planar_ ? Lengths{planes, shape.ny, shape.nx} : Lengths{shape.ny, shape.nx, samples_};
}

std::int64_t TiffPage::stored_rows(std::int64_t y) const {
  return tiled_ ? block_.ny : std::min(block_.ny, shape_.ny - y);
}

std::int64_t TiffPage::row_bytes() const {
  return four_bits_ ? divide_up(block_.nx, 2) : block_.nx * (planar_ ? 1 : samples_) * type_.bytes;
}

void TiffPage::check_blocks() {
  const auto compression = input_.field<std::uint16_t>(TIFFTAG_COMPRESSION);
  if (TIFFIsCODECConfigured(compression) == 0) {
    refuse(fmt::format("has compression {}, which this libtiff cannot undo", compression));
  }
  if (input_.field<std::uint32_t>(TIFFTAG_IMAGEDEPTH) > 1) refuse("is a volume, which is not supported");
  const auto size = static_cast<std::uint64_t>(file_.size());
  const std::uint64_t start = TIFFGetStrileOffset(input_.get(), 0);
  bool is_plain = compression == COMPRESSION_NONE && !tiled_ && !four_bits_ &&
                  input_.field<std::uint16_t>(TIFFTAG_FILLORDER) == FILLORDER_MSB2LSB;
  std::uint64_t total = 0;  // blocks that share their bytes must not make a small file a huge one
  std::uint32_t block = 0;
  for (std::int64_t plane = 0; plane < (planar_ ? samples_ : 1); ++plane) {
    for (std::int64_t y = 0; y < shape_.ny; y += block_.ny) {
      const auto least =
          static_cast<std::uint64_t>((stored_rows(y) * row_bytes() - 1) / best_ratio_of(compression));
      for (std::int64_t x = 0; x < shape_.nx; x += block_.nx, ++block) {
        const std::uint64_t offset = TIFFGetStrileOffset(input_.get(), block);
        const std::uint64_t bytes = TIFFGetStrileByteCount(input_.get(), block);
        is_plain = is_plain && offset == start + total;
        total += least + 1;
        if (bytes > least && offset > 0 && offset <= size && bytes <= size - offset && total <= size)
          continue;
        throw FileError(file_.path(), fmt::format("is truncated: it does not hold all of TIFF page {} ({})",
                                                  number_, to_string(shape_)));
      }
    }
  }
  if (is_plain) offset_ = static_cast<std::int64_t>(start);
}

std::optional<StoredRows> TiffPage::lzw_rows() const {
  const auto field = [&](std::uint32_t tag) { return input_.field<std::uint16_t>(tag); };
  if (field(TIFFTAG_COMPRESSION) != COMPRESSION_LZW || field(TIFFTAG_FILLORDER) != FILLORDER_MSB2LSB ||
      tiled_ || samples_ != 1 || type_.bytes > 2 || block_.ny * row_bytes() > LzwStrip::most_decoded)
    return std::nullopt;
  const bool differences = field(TIFFTAG_PREDICTOR) == PREDICTOR_HORIZONTAL;
  if (differences ? four_bits_ && !packed_ : field(TIFFTAG_PREDICTOR) != PREDICTOR_NONE) return std::nullopt;
  using enum StoredRows::Packing;
  return StoredRows{.width = static_cast<int>(shape_.nx),
                    .height = static_cast<int>(shape_.ny),
                    .strip_height = static_cast<int>(block_.ny),
                    .pixel_bytes = type_.bytes,
                    .packing = packed_      ? low_half_first
                               : four_bits_ ? high_half_first
                                            : none,
                    .swapped = type_.bytes > 1 && TIFFIsByteSwapped(input_.get()) != 0,
                    .differences = differences};
}

void TiffPage::read(const ArrayPart& part) const {
  const auto stored = std::make_unique_for_overwrite<std::byte[]>(block_.ny * row_bytes());
  const auto unpacked = std::make_unique_for_overwrite<std::byte[]>(four_bits_ ? block_.size() : 0);
  const auto read_block = tiled_ ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  const std::size_t row_axis = has_samples_first() ? 1 : 0;
  const Lengths lengths = block();
  for_each_block(part, lengths, [&](const Lengths& corner, const ArrayPart& within) {
    const std::int64_t y = corner[row_axis];
    const std::int64_t band =
        (row_axis > 0 ? corner[0] : 0) * divide_up(shape_.ny, block_.ny) + y / block_.ny;
    const auto number =
        static_cast<std::uint32_t>(band * divide_up(shape_.nx, block_.nx) + corner[row_axis + 1] / block_.nx);
    const std::int64_t bytes = stored_rows(y) * row_bytes();
    if (read_block(input_.get(), number, stored.get(), bytes) != bytes)
      input_.fail(fmt::format("page {}", number_));
    if (four_bits_) unpack_four_bits(stored.get(), stored_rows(y), block_.nx, packed_, unpacked.get());
    copy_part(type_, four_bits_ ? unpacked.get() : stored.get(), lengths, within.from(corner));
  });
}

}  // namespace imgcache::detail
