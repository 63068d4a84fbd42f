#include <fmt/core.h>
#include <tiff.h>

#include <cmath>
#include <imgcache/core/bytes.hpp>
#include <limits>
#include <vector>

#include "io/file/output_file.hpp"
#include "io/format_list.hpp"
#include "io/formats/tiff_layout.hpp"
#include "io/signature.hpp"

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
        pixel_bytes_(options.float16 ? 2 : 4),
        rows_(options.tiff_rows) {}

  void append(Shape shape, const float* pixels, std::span<const Header> headers) override {
    if (pages_ == 0) {
      shape_ = shape;
      pixel_size_ = headers[0].pixel_size();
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
    if (pixel_bytes_ == sizeof(float)) return add(std::as_bytes(row));
    halves_.resize(row.size());
    encode_half(row, halves_.data());
    add(std::as_bytes(std::span(halves_)));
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

  /// Pixels in a centimetre, as a fraction; nothing if that is unknown or cannot be stored.
  std::optional<std::string> resolution() const {
    constexpr double most = std::numeric_limits<std::uint32_t>::max();
    if (!pixel_size_) return std::nullopt;
    const double pixels = angstroms_per_centimetre / *pixel_size_;
    if (pixels > most || pixels < 1) return std::nullopt;
    const double denominator = std::floor(most / pixels);
    return native_bytes(static_cast<std::uint32_t>(std::round(pixels * denominator))) +
           native_bytes(static_cast<std::uint32_t>(denominator));
  }

  /// The first page's. With the top row first it is tifffile's, which tells readers that order and the axes.
  std::string description() const {
    const std::string volume = shape_.nz > 1 ? fmt::format("{}{}", tiff_volume_mark, shape_.nz) : "";
    if (rows_ == TiffRows::bottom) return volume;
    std::string text(tiff_array_mark);
    for (const std::int64_t length : {pages_ / shape_.nz, shape_.nz}) {
      if (length > 1) text += fmt::format("{}, ", length);
    }
    text += fmt::format("{}, {}]", shape_.ny, shape_.nx);
    return text + (volume.empty() ? "}" : fmt::format(R"(, "volumes": "{}"}})", volume));
  }

  template <class Word>
  TiffDirectory<Word> directory_of(std::int64_t page) const {
    const std::int64_t page_bytes = shape_.nx * shape_.ny * pixel_bytes_;
    TiffDirectory<Word> directory;
    directory.add_long(TIFFTAG_IMAGEWIDTH, shape_.nx);
    directory.add_long(TIFFTAG_IMAGELENGTH, shape_.ny);
    directory.add_short(TIFFTAG_BITSPERSAMPLE, 8 * pixel_bytes_);
    directory.add_short(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    directory.add_short(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    if (const std::string text = page == 0 ? description() : ""; !text.empty())
      directory.add(TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII, text + '\0');
    directory.add_word(TIFFTAG_STRIPOFFSETS, pixels_offset + page * page_bytes);
    directory.add_short(TIFFTAG_SAMPLESPERPIXEL, 1);
    directory.add_long(TIFFTAG_ROWSPERSTRIP, shape_.ny);
    directory.add_word(TIFFTAG_STRIPBYTECOUNTS, page_bytes);
    if (const auto fraction = resolution()) {
      directory.add(TIFFTAG_XRESOLUTION, TIFF_RATIONAL, *fraction);
      directory.add(TIFFTAG_YRESOLUTION, TIFF_RATIONAL, *fraction);
      directory.add_short(TIFFTAG_RESOLUTIONUNIT, RESUNIT_CENTIMETER);
    }
    if (page == 0) directory.add(TIFFTAG_SOFTWARE, TIFF_ASCII, mark_ + '\0');
    directory.add_short(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_IEEEFP);
    return directory;
  }

  OutputFile file_;
  std::string producer_;
  std::string mark_;
  int pixel_bytes_;
  std::optional<TiffRows> rows_;
  Shape shape_;
  std::optional<double> pixel_size_;
  std::int64_t pages_ = 0;
  std::int64_t written_ = pixels_offset;
  std::vector<std::byte> buffer_;
  std::vector<std::uint16_t> halves_;
};

}  // namespace

std::unique_ptr<Writer> open_tiff_writer(const std::string& path, const WriteOptions& options) {
  return std::make_unique<TiffWriter>(path, options);
}

}  // namespace imgcache::detail
