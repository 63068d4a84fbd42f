#pragma once

#include <imgcache/io/file_info.hpp>
#include <string_view>

#include "io/array/labels.hpp"

// What the text on a TIFF file's first page says of the others.

namespace imgcache::detail {

/// In the description, the number of pages in each volume follows this.
constexpr std::string_view tiff_volume_mark = "imgcache: pages in each volume=";
/// A description that starts so is tifffile's, and that of our own files whose top row comes first.
constexpr std::string_view tiff_array_mark = R"({"shape": [)";

constexpr double angstroms_per_centimetre = 1e8;

struct TiffDescription {
  /// How the pages are arranged. `labels` has a letter for each of these axes.
  Lengths lengths;
  ArrayLabels labels;
  /// The number of the page at each place, unless they are in order.
  std::vector<std::int64_t> pages;
  /// The angstroms in the unit of the resolution along x and y, if it names one.
  std::array<std::optional<double>, 2> resolution_unit{};
  std::int64_t pages_in_volume = 1;
  bool may_list_one_page = false;  ///< the others' pixels then follow the first's
  bool is_array = false;           ///< of tifffile, which takes three or four frames for colour
  std::vector<std::string> notes;

  /// Saturates far beyond any file's.
  std::int64_t page_count() const;
};

/// ImageJ's, OME's, tifffile's or ours, for a file that lists so many pages of these lengths. Never throws
/// Error.
TiffDescription parse_tiff_description(std::string_view text, std::int64_t pages, const Lengths& page);

/// The part of that for OME's XML, of which `samples` channels lie in each page.
void parse_ome(std::string_view text, std::int64_t pages, std::int64_t samples, TiffDescription& found);

/// Programs that treat a page as an array sign their files. Electron cameras, IMOD and RELION put y = 0 last.
TiffRows usual_rows(std::string_view description, std::string_view software);

}  // namespace imgcache::detail
