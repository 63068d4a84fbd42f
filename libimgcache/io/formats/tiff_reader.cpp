#include <fmt/core.h>

#include <algorithm>

#include "core/numbers.hpp"
#include "io/array/array_reader.hpp"
#include "io/file/text_file.hpp"
#include "io/format_list.hpp"
#include "io/signature.hpp"
#include "io/tiff/array.hpp"

namespace imgcache::detail {
namespace {

/// `unit` is the description's, in angstroms, which counts before the page's own.
std::optional<double> pixel_size_from_resolution(const TiffInput& input, std::uint32_t tag,
                                                 std::optional<double> unit) {
  // A printer's or a screen's resolution says nothing of the specimen.
  const double largest = unit || parse_signature(input.text(TIFFTAG_SOFTWARE)) ? HUGE_VAL : 3e4;
  const auto own_unit = input.field<std::uint16_t>(TIFFTAG_RESOLUTIONUNIT);
  const auto resolution = input.field<float>(tag);
  if ((!unit && own_unit == RESUNIT_NONE) || !(resolution > 0)) return std::nullopt;
  const double angstroms = unit.value_or(angstroms_per_centimetre * (own_unit == RESUNIT_INCH ? 2.54 : 1));
  const double size = angstroms / resolution;
  if (size <= 0 || size > largest) return std::nullopt;
  // libtiff rounds the resolution to a float, so take the shortest number that gives the same.
  for (int digits = 1; digits <= std::numeric_limits<float>::max_digits10; ++digits) {
    const double shorter = to_number<double>(fmt::format("{:.{}g}", size, digits)).value_or(size);
    if (static_cast<float>(angstroms / shorter) == resolution) return shorter;
  }
  return size;
}

void add_pixel_size(TiffDescription& description, const TiffInput& first) {
  auto& sizes = description.labels.pixel_size;
  if (sizes[0]) return;
  sizes[0] = pixel_size_from_resolution(first, TIFFTAG_XRESOLUTION, description.resolution_unit[0]);
  sizes[1] = pixel_size_from_resolution(first, TIFFTAG_YRESOLUTION, description.resolution_unit[1]);
}

/// The samples of a pixel are channels, unless tifffile has only taken three or four frames for colour.
bool holds_frames_as_samples(const TiffDescription& description, const TiffPage& page) {
  return description.is_array && page.has_samples_first();
}

void add_page_axes(TiffDescription& description, const TiffPage& page) {
  std::string& axes = description.labels.axes;
  if (page.samples() == 1) return void(axes += "yx");
  if (holds_frames_as_samples(description, page) && description.labels.assumed)
    return void(axes = unnamed_axes(axes.size() + 1) + "yx");
  constexpr std::string_view spare = "csuvwabdefghijklmnopqrt";
  const char letter = spare[spare.find_first_not_of(axes)];
  axes += page.has_samples_first() ? std::string{letter, 'y', 'x'} : std::string{'y', 'x', letter};
}

void note_display_tags(const TiffInput& first, std::vector<std::string>& notes) {
  if (first.field<std::uint16_t>(TIFFTAG_ORIENTATION) != ORIENTATION_TOPLEFT)
    notes.emplace_back("its orientation tag is ignored, as it is by RELION and tifffile");
  std::uint16_t photometric = PHOTOMETRIC_MINISBLACK;
  TIFFGetField(first.get(), TIFFTAG_PHOTOMETRIC, &photometric);
  if (photometric == PHOTOMETRIC_MINISWHITE)
    notes.emplace_back(
        "it is marked to be shown with white as zero; the stored values are read, not inverted");
  if (photometric == PHOTOMETRIC_PALETTE)
    notes.emplace_back("it has a palette; the stored values are read, not the palette's colours");
}

}  // namespace

bool is_tiff(const InputFile& file) {
  using namespace std::string_view_literals;
  std::string signature(4, '\0');
  if (!file.holds(static_cast<double>(signature.size()))) return false;
  file.read_at(0, std::as_writable_bytes(std::span(signature)));
  return std::ranges::count(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}, signature) > 0;
}

std::unique_ptr<Reader> open_tiff_reader(std::unique_ptr<InputFile> file, std::string_view slice,
                                         const OpenOptions& options) {
  const std::string path = file->path();
  auto array = std::make_unique<TiffArray>(std::move(file), options.skip_bad);
  TiffDescription description;
  FileInfo info{.format = "tiff", .pixel_type = array->pixel_type()};
  {
    const TiffInput first(array->file(), array->first_directory());
    const TiffPage page(first, array->file(), 0, array->is_packed());
    const std::string_view text = first.text(TIFFTAG_IMAGEDESCRIPTION);
    description = parse_tiff_description(text, array->listed_pages(), page.lengths());
    const bool is_colour =
        page.samples() > 1 && first.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC) > PHOTOMETRIC_MINISBLACK;
    if (is_colour && !holds_frames_as_samples(description, page) && slice.empty() &&
        (options.axes.empty() || options.axes_if_untold)) {
      throw FileError(
          path, fmt::format("is in colour, with {} samples in a pixel; the slice {} after its name takes one",
                            page.samples(), page.has_samples_first() ? "[..., 0, :, :]" : "[..., 0]"));
    }
    array->arrange(description);
    add_page_axes(description, page);
    add_pixel_size(description, first);
    // An EER camera's gain lies as its movies do.
    const bool is_gain = lower_case_extension(path) == ".gain";
    info.tiff_rows =
        options.tiff_rows.value_or(is_gain ? TiffRows::top : usual_rows(text, first.text(TIFFTAG_SOFTWARE)));
    info.notes = description.notes;
    note_display_tags(first, info.notes);
    if (array->is_packed())
      info.notes.emplace_back("each byte is taken to hold two pixels of 4 bits, as SerialEM packs them");
  }
  description.labels.reversed_rows = info.tiff_rows == TiffRows::bottom;
  return open_array_reader({path, std::move(array), description.labels, info}, slice, options);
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
