#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <unordered_set>
#include <vector>

#include "io/file/text_file.hpp"
#include "io/format_list.hpp"
#include "io/formats/tiff_layout.hpp"
#include "io/formats/tiff_page.hpp"
#include "io/skipping.hpp"
#include "io/truncated_stack.hpp"

namespace imgcache::detail {
namespace {

/// The number after `key` in a description, or else 1.
std::int64_t number_after(std::string_view key, std::string_view description) {
  std::int64_t number = 1;
  if (const auto place = description.find(key); place != std::string_view::npos) {
    std::from_chars(description.data() + place + key.size(), description.data() + description.size(), number);
  }
  return std::max<std::int64_t>(number, 1);
}

/// The pages that a description promises: ImageJ's count, or tifffile's shape if it says that it lists only
/// one.
std::int64_t promised_pages(std::string_view description, std::int64_t page_pixels) {
  if (description.starts_with("ImageJ=")) return number_after("\nimages=", description);
  constexpr std::string_view shape_key = R"("shape": [)";
  const auto shape = description.find(shape_key);
  if (shape == std::string_view::npos || description.find(R"("truncated": true)") == std::string_view::npos)
    return 1;
  std::string_view lengths = description.substr(shape + shape_key.size());
  lengths = lengths.substr(0, lengths.find(']'));
  auto pixels = static_cast<double>(number_after("", lengths));
  for (auto comma = lengths.find(','); comma != std::string_view::npos; comma = lengths.find(',', comma + 1))
    pixels *= static_cast<double>(number_after(" ", lengths.substr(comma)));
  constexpr double beyond_any_file = 1e18;
  return static_cast<std::int64_t>(
      std::clamp(pixels / static_cast<double>(page_pixels), 1.0, beyond_any_file));
}

std::optional<double> pixel_size_from_resolution(const TiffInput& input) {
  constexpr double largest = 1e4;  // a printer's or a screen's resolution says nothing of the specimen
  const auto unit = input.field<std::uint16_t>(TIFFTAG_RESOLUTIONUNIT);
  const auto resolution = input.field<float>(TIFFTAG_XRESOLUTION);
  if (unit == RESUNIT_NONE || !(resolution > 0)) return std::nullopt;
  const double angstroms = angstroms_per_centimetre * (unit == RESUNIT_INCH ? 2.54 : 1);
  const double size = angstroms / resolution;
  if (size <= 0 || size > largest) return std::nullopt;
  // libtiff rounds the resolution to a float, so take the shortest number that gives the same.
  for (int digits = 1; digits <= std::numeric_limits<float>::max_digits10; ++digits) {
    const std::string text = fmt::format("{:.{}g}", size, digits);
    double shorter = size;
    std::from_chars(text.data(), text.data() + text.size(), shorter);
    if (static_cast<float>(angstroms / shorter) == resolution) return shorter;
  }
  return size;
}

/// Programs that treat a page as an array sign their files. Electron cameras, IMOD and RELION put y = 0 last.
TiffRows usual_rows(std::string_view description, std::string_view software) {
  if (software.starts_with("SerialEM")) return TiffRows::bottom;  // also after another program compressed it
  const auto starts_description = [&](std::string_view mark) { return description.starts_with(mark); };
  const auto starts_software = [&](std::string_view mark) { return software.starts_with(mark); };
  using Marks = std::initializer_list<std::string_view>;
  const bool array =
      std::ranges::any_of(Marks{"ImageJ=", "SCIFIO=", "shape=(", tiff_array_mark}, starts_description) ||
      std::ranges::any_of(Marks{"tifffile", "ImageJ", "OME"}, starts_software) ||
      description.find("openmicroscopy.org/") != std::string_view::npos ||
      description.find("<OME") != std::string_view::npos;
  return array ? TiffRows::top : TiffRows::bottom;
}

class TiffReader final : public Reader {
 public:
  TiffReader(std::unique_ptr<InputFile> file, const OpenOptions& options) : file_(std::move(file)) {
    try {
      find_pages();
    } catch (const FileError& error) {
      if (!options.skip_bad || directories_.empty() || !is_damage(error)) throw;
      break_ = fmt::format("{}, so no later page can be found", error.what());
    }
    if (directories_.empty()) throw FileError(file_->path(), "holds no images but thumbnails");

    info_.count = std::ssize(directories_);
    const TiffInput first(*file_, directories_[0]);
    const auto text_of = [&](std::uint32_t tag) -> std::string_view {
      const char* text = first.field<const char*>(tag);
      return text != nullptr ? text : "";
    };
    const std::string_view description = text_of(TIFFTAG_IMAGEDESCRIPTION);
    info_.tiff_rows = options.tiff_rows.value_or(usual_rows(description, text_of(TIFFTAG_SOFTWARE)));
    find_unlisted_pages(first, promised_pages(description, info_.shape.size()), options.skip_bad);
    const std::int64_t nz = number_after(tiff_volume_mark, description);
    if (unlisted_) break_.reset();
    if (break_) info_.count += nz - info_.count % nz;  // one image stands for all that are lost
    if (info_.count % nz == 0) {
      info_.shape.nz = nz;
      info_.count /= nz;
    }
    info_.pixel_size = pixel_size_from_resolution(first);
    if (first.field<std::uint16_t>(TIFFTAG_ORIENTATION) != ORIENTATION_TOPLEFT) {
      info_.notes.emplace_back("its orientation tag is ignored, as it is by RELION and tifffile");
    }
  }

  bool optics_vary() const override { return false; }
  const FileInfo& info() const override { return info_; }
  Header header(std::int64_t /*position*/) const override { return common_header(info_); }
  std::optional<std::string> damage(std::int64_t position) const override {
    return position == info_.count - 1 ? break_ : std::nullopt;
  }

  void read(std::int64_t first, std::int64_t count, float* pixels) const override {
    if (break_ && first + count == info_.count) throw FileError(file_->path(), "its last image is lost");
    const auto [nx, ny, nz] = info_.shape;
    for (std::int64_t page = first * nz; page < (first + count) * nz; ++page, pixels += nx * ny) {
      unlisted_ ? read_unlisted(page, pixels) : read_listed(page, pixels);
    }
  }

 private:
  Shape page_shape() const { return {info_.shape.nx, info_.shape.ny}; }

  /// One libtiff handle refuses to pass 2^20 pages, so a new one takes over now and then. Each sees only the
  /// loops within its own part.
  void find_pages() {
    constexpr std::int64_t pages_per_handle = 1 << 12;
    std::optional<TiffInput> input(std::in_place, *file_);
    std::unordered_set<std::uint64_t> seen;
    do {
      const std::uint64_t offset = TIFFCurrentDirOffset(input->get());
      if (!seen.insert(offset).second) throw FileError(file_->path(), "its TIFF pages form a loop");
      if (std::ssize(seen) % pages_per_handle == 0) input.emplace(*file_, offset);
      const bool is_thumbnail =
          (input->field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0;
      if (!is_thumbnail) add_page(*input);
    } while (input->next_page());
  }

  void add_page(const TiffInput& input) {
    const TiffPage page(input, *file_, std::ssize(directories_));
    if (directories_.empty()) {
      info_.shape = page.shape();
      info_.pixel_type = to_string(page.type());
    }
    check_shape_of(page, std::ssize(directories_));
    if (to_string(page.type()) != info_.pixel_type) info_.pixel_type = "mixed";
    directories_.push_back(TIFFCurrentDirOffset(input.get()));
  }

  void check_shape_of(const TiffPage& page, std::int64_t number) const {
    if (page.shape() == page_shape()) return;
    throw FileError(file_->path(), fmt::format("images differ in shape: page {} is {}, but page 0 is {}",
                                               number, to_string(page.shape()), to_string(page_shape())));
  }

  /// ImageJ beyond 4 GiB, and tifffile on request, write one directory, and the other pages' pixels straight
  /// after the first's.
  void find_unlisted_pages(const TiffInput& first, std::int64_t pages, bool skip_bad) {
    if (pages == 1 || info_.count > 1) return;
    const bool plain =
        first.field<std::uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_NONE && TIFFIsTiled(first.get()) == 0;
    PlainPixels pixels{file_.get(), static_cast<std::int64_t>(TIFFGetStrileOffset(first.get(), 0)),
                       TiffPage(first, *file_, 0).type()};
    pixels.type.swapped = TIFFIsByteSwapped(first.get()) != 0;
    const std::int64_t held = (file_->size() - pixels.offset) / (info_.shape.size() * pixels.type.bytes);
    if (!plain || (pages > held && !(skip_bad && pages <= TruncatedStack::most_believed))) {
      throw FileError(
          file_->path(),
          fmt::format("is truncated: it does not hold the {} images that its description notes", pages));
    }
    unlisted_ = pixels;
    info_.count = pages;
  }

  void read_listed(std::int64_t number, float* pixels) const {
    const TiffInput input(*file_, directories_[number]);
    const TiffPage page(input, *file_, number);
    check_shape_of(page, number);  // the file may have been written since
    page.read(pixels, info_.tiff_rows.value());
  }

  void read_unlisted(std::int64_t number, float* pixels) const {
    const auto [nx, ny, nz] = page_shape();
    read_pixels(*file_, unlisted_->offset + number * nx * ny * unlisted_->type.bytes, unlisted_->type,
                {pixels, pixels + nx * ny});
    if (info_.tiff_rows == TiffRows::top) return;
    for (std::int64_t y = 0; y < ny / 2; ++y)
      std::swap_ranges(pixels + y * nx, pixels + (y + 1) * nx, pixels + (ny - 1 - y) * nx);
  }

  std::unique_ptr<InputFile> file_;
  FileInfo info_{.format = "tiff"};
  std::vector<std::uint64_t> directories_;  ///< their offsets
  std::optional<PlainPixels> unlisted_;
  std::optional<std::string> break_;  ///< under skip_bad, why the chain of pages ends early
};

}  // namespace

bool is_tiff(const InputFile& file) {
  using namespace std::string_view_literals;
  std::string signature(4, '\0');
  if (!file.holds(static_cast<double>(signature.size()))) return false;
  file.read_at(0, std::as_writable_bytes(std::span(signature)));
  return std::ranges::count(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}, signature) > 0;
}

std::unique_ptr<Reader> open_tiff_reader(std::unique_ptr<InputFile> file, const OpenOptions& options) {
  return std::make_unique<TiffReader>(std::move(file), options);
}

}  // namespace imgcache::detail

namespace imgcache {

const char* to_string(TiffRows rows) { return rows == TiffRows::top ? "top" : "bottom"; }

std::optional<TiffRows> parse_tiff_rows(std::string_view name) {
  for (const TiffRows rows : {TiffRows::top, TiffRows::bottom}) {
    if (detail::equal_ignoring_case(name, to_string(rows))) return rows;
  }
  return std::nullopt;
}

}  // namespace imgcache
