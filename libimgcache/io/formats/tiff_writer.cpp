#include <tiff.h>

#include <cmath>
#include <imgcache/core/bytes.hpp>
#include <limits>
#include <vector>

#include "io/file/output_file.hpp"
#include "io/format_list.hpp"
#include "io/signature.hpp"
#include "io/tiff/heading.hpp"

// libtiff must be told before the first page whether a file is BigTIFF, which some viewers cannot open, and
// we know the size only after the last. So the pixels are written first, and their plain directories at the
// end.

namespace imgcache::detail {
namespace {

template <class T>
std::string native_bytes(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// One page's directory, followed by the values that do not fit into it. `Word` is the type of an offset.
template <class Word>
class TiffDirectory {
 public:
  /// In the order of the tags.
  void add(std::uint16_t tag, TIFFDataType type, std::string value) {
    fields_.push_back({tag, static_cast<std::uint16_t>(type), std::move(value)});
  }
  void add_short(std::uint16_t tag, std::uint16_t value) { add(tag, TIFF_SHORT, native_bytes(value)); }
  void add_long(std::uint16_t tag, std::int64_t value) {
    add(tag, TIFF_LONG, native_bytes(static_cast<std::uint32_t>(value)));
  }
  void add_word(std::uint16_t tag, std::int64_t value) {
    add(tag, sizeof(Word) == 8 ? TIFF_LONG8 : TIFF_LONG, word(value));
  }

  /// Unless it is the last, the next directory follows at once.
  std::string bytes_at(std::int64_t offset, bool is_last) const {
    std::string table =
        native_bytes(static_cast<std::conditional_t<sizeof(Word) == 8, Word, std::uint16_t>>(fields_.size()));
    offset += table.size() + fields_.size() * (4 + 2 * sizeof(Word)) + sizeof(Word);
    std::string values;
    for (const auto& [tag, type, value] : fields_) {
      table += native_bytes(tag) + native_bytes(type) + word(type == TIFF_ASCII ? std::ssize(value) : 1);
      if (value.size() <= sizeof(Word)) {
        table += value + std::string(sizeof(Word) - value.size(), '\0');
      } else {
        table += word(offset + std::ssize(values));
        values += value + std::string(value.size() % 2, '\0');
      }
    }
    return table + word(is_last ? 0 : offset + std::ssize(values)) + values;
  }

  static std::string word(std::int64_t value) { return native_bytes(static_cast<Word>(value)); }

 private:
  struct Field {
    std::uint16_t tag;
    std::uint16_t type;
    std::string value;
  };

  std::vector<Field> fields_;
};

class TiffWriter final : public Writer {
 public:
  TiffWriter(const std::string& path, const WriteOptions& options)
      : file_(path, OutputFile::Access::random),
        producer_(options.producer),
        type_(output_type(options)),
        rows_(options.tiff_rows) {}

  void set_axes(const std::vector<Axis>& axes) override { axes_ = axes; }

  void append(Shape shape, const float* pixels, std::span<const Header> headers) override {
    if (pages_ == 0) {
      shape_ = shape;
      first_ = headers[0];
      mark_ = signature_text(producer_, headers[0]);
      if (!rows_) rows_ = headers[0].contains(bottom_up_key) ? TiffRows::bottom : TiffRows::top;
    }
    const std::int64_t pages = std::ssize(headers) * shape.nz;
    for (std::int64_t page = 0; page < pages; ++page) {
      for (std::int64_t row = 0; row < shape.ny; ++row) {
        const std::int64_t y = rows_ == TiffRows::top ? row : shape.ny - 1 - row;
        add_row({pixels + (page * shape.ny + y) * shape.nx, static_cast<std::size_t>(shape.nx)});
      }
    }
    pages_ += pages;
  }

  bool keeps_headers() const override { return false; }

  void commit() override {
    if (end() % 2 != 0) add(std::array<std::byte, 1>{});  // a directory starts on a word
    flush();
    heading_ = describe_tiff(axes_, pages_ / shape_.nz, shape_, first_, type_, rows_.value());
    if (heading_.interleaved_channels > 1) interleave(heading_.interleaved_channels);
    constexpr std::int64_t most_directory_bytes = 512;
    const bool big = end() + pages_ * most_directory_bytes > std::numeric_limits<std::uint32_t>::max();
    big ? write_structure<std::uint64_t>() : write_structure<std::uint32_t>();
    file_.commit();
  }

 private:
  static constexpr std::int64_t pixels_offset = 16;  // after the longer of the two kinds of header

  std::int64_t end() const { return written_ + std::ssize(buffer_); }

  void add(std::span<const std::byte> bytes) {
    buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
    if (std::ssize(buffer_) >= 1_MiB) flush();
  }

  void flush() {
    file_.write_at(written_, buffer_);
    written_ = end();
    buffer_.clear();
  }

  void add_row(std::span<const float> row) {
    if (type_ == PixelType::float32) return add(std::as_bytes(row));
    encoded_.resize(row.size() * size_of(type_));
    encode(row, {encoded_.data(), type_});
    add(encoded_);
  }

  std::int64_t page_bytes() const { return shape_.nx * shape_.ny * size_of(type_); }

  /// Moves the pages so that each section has all its channels together. ImageJ reads them in no other order.
  void interleave(std::int64_t channels) {
    const std::int64_t together = channels * shape_.nz;
    std::vector<bool> moved(pages_);
    std::vector<std::byte> carried(page_bytes());
    std::vector<std::byte> displaced(page_bytes());
    for (std::int64_t start = 0; start < pages_; ++start) {
      if (!moved[start]) file_.read_at(pixels_offset + start * page_bytes(), carried);
      for (std::int64_t page = start; !moved[page]; carried.swap(displaced)) {
        moved[page] = true;
        page = page - page % together + page % shape_.nz * channels + page % together / shape_.nz;
        file_.read_at(pixels_offset + page * page_bytes(), displaced);
        file_.write_at(pixels_offset + page * page_bytes(), carried);
      }
    }
  }

  template <class Word>
  void write_structure() {
    const auto shorts = [](auto... values) { return (native_bytes<std::uint16_t>(values) + ...); };
    const std::string header =
        (std::endian::native == std::endian::big ? "MM" : "II") +
        (sizeof(Word) == 8 ? shorts(TIFF_VERSION_BIG, 8, 0) : shorts(TIFF_VERSION_CLASSIC)) +
        TiffDirectory<Word>::word(end());
    file_.write_at(0, std::as_bytes(std::span(header)));
    for (std::int64_t page = 0; page < pages_; ++page) {
      const std::string bytes = directory_of<Word>(page).bytes_at(end(), page + 1 == pages_);
      add(std::as_bytes(std::span(bytes)));
    }
    flush();
  }

  /// Pixels in the heading's unit, as a fraction; nothing if that is unknown or cannot be stored.
  std::optional<std::string> resolution(int axis) const {
    constexpr double most = std::numeric_limits<std::uint32_t>::max();
    const double pixels = heading_.unit / pixel_size_along(first_, axis);
    if (!(pixels <= most && pixels >= 1e-3)) return std::nullopt;
    const double denominator = std::floor(most / std::max(pixels, 1.0));
    return native_bytes(static_cast<std::uint32_t>(std::round(pixels * denominator))) +
           native_bytes(static_cast<std::uint32_t>(denominator));
  }

  template <class Word>
  TiffDirectory<Word> directory_of(std::int64_t page) const {
    TiffDirectory<Word> directory;
    directory.add_long(TIFFTAG_IMAGEWIDTH, shape_.nx);
    directory.add_long(TIFFTAG_IMAGELENGTH, shape_.ny);
    directory.add_short(TIFFTAG_BITSPERSAMPLE, 8 * size_of(type_));
    directory.add_short(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    directory.add_short(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    if (page == 0 && !heading_.description.empty())
      directory.add(TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII, heading_.description + '\0');
    directory.add_word(TIFFTAG_STRIPOFFSETS, pixels_offset + page * page_bytes());
    directory.add_short(TIFFTAG_SAMPLESPERPIXEL, 1);
    directory.add_long(TIFFTAG_ROWSPERSTRIP, shape_.ny);
    directory.add_word(TIFFTAG_STRIPBYTECOUNTS, page_bytes());
    if (const auto fraction = resolution(0)) {
      directory.add(TIFFTAG_XRESOLUTION, TIFF_RATIONAL, *fraction);
      directory.add(TIFFTAG_YRESOLUTION, TIFF_RATIONAL, resolution(1).value_or(*fraction));
      directory.add_short(TIFFTAG_RESOLUTIONUNIT,
                          heading_.unit == angstroms_per_centimetre ? RESUNIT_CENTIMETER : RESUNIT_NONE);
    }
    if (page == 0) directory.add(TIFFTAG_SOFTWARE, TIFF_ASCII, mark_ + '\0');
    const NumberType::Kind kind = number_type(type_).kind;
    directory.add_short(TIFFTAG_SAMPLEFORMAT, kind == NumberType::Kind::floating         ? SAMPLEFORMAT_IEEEFP
                                              : kind == NumberType::Kind::signed_integer ? SAMPLEFORMAT_INT
                                                                                         : SAMPLEFORMAT_UINT);
    return directory;
  }

  OutputFile file_;
  std::string producer_;
  std::string mark_;
  PixelType type_;
  std::optional<TiffRows> rows_;
  Shape shape_;
  Header first_;
  std::vector<Axis> axes_;
  TiffHeading heading_;
  std::int64_t pages_ = 0;
  std::int64_t written_ = pixels_offset;
  std::vector<std::byte> buffer_;
  std::vector<std::byte> encoded_;
};

}  // namespace

std::unique_ptr<Writer> open_tiff_writer(const std::string& path, const WriteOptions& options) {
  return std::make_unique<TiffWriter>(path, options);
}

}  // namespace imgcache::detail
