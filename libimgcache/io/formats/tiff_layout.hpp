#pragma once

#include <string_view>

// What the reader and the writer of TIFF agree on.

namespace imgcache::detail {

/// In the first page's description, the number of pages in each volume follows this.
constexpr std::string_view tiff_volume_mark = "imgcache: pages in each volume=";
/// A description that starts so is tifffile's, and that of our own files whose top row comes first.
constexpr std::string_view tiff_array_mark = R"({"shape": [)";

constexpr double angstroms_per_centimetre = 1e8;

}  // namespace imgcache::detail
