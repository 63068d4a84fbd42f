#pragma once

#include <memory>

#include "io/array/array_source.hpp"
#include "io/tiff/description.hpp"
#include "io/tiff/lzw_index.hpp"
#include "io/tiff/page.hpp"

namespace imgcache::detail {

/// A TIFF file's pages, but for thumbnails, as one array.
class TiffArray final : public ArraySource {
 public:
  /// Finds the pages, at least one, which must have one shape.
  TiffArray(std::unique_ptr<InputFile> file, bool skip_bad);

  const InputFile& file() const { return *file_; }
  std::int64_t listed_pages() const { return std::ssize(pages_); }
  std::uint64_t first_directory() const { return pages_[0].directory; }
  bool is_packed() const { return packed_; }
  /// "uint16", or "mixed".
  const std::string& pixel_type() const { return pixel_type_; }

  /// Gives the pages their places, before anything below is called. Changes a description that does not fit
  /// them.
  void arrange(TiffDescription& description);

  Lengths lengths() const override;
  PixelType type() const override { return type_; }
  Lengths block() const override;
  void read(const ArrayPart& part) const override;
  std::shared_ptr<CompressedImages> compressed(std::int64_t first, std::int64_t count,
                                               bool reversed_rows) const override;
  std::optional<std::string> damage(const ArrayPart& part) const override;

 private:
  struct Page {
    std::uint64_t directory;
    std::int64_t offset;  ///< of plain pixels, or 0
    NumberType type;      ///< of those
  };

  void add_page(const TiffInput& input);
  void check_shape_of(const TiffPage& page, std::int64_t number) const;
  void find_unlisted_pages(std::int64_t count);
  std::int64_t page_at(const Lengths& place) const;
  void read_page(std::int64_t number, const ArrayPart& part) const;

  std::unique_ptr<InputFile> file_;
  bool skip_bad_;
  bool packed_ = false;
  std::vector<Page> pages_;
  LzwIndex lzw_;
  Shape shape_;
  Lengths page_lengths_;
  Lengths page_block_;
  std::string pixel_type_;
  PixelType type_ = PixelType::float32;
  Lengths outer_;
  std::vector<std::int64_t> order_;
  std::int64_t unlisted_bytes_ = 0;   ///< from one page's pixels to the next's, if only the first is listed
  std::optional<std::string> break_;  ///< under skip_bad, why the chain of pages ends early
};

}  // namespace imgcache::detail
