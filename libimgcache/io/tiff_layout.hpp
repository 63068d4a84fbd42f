#pragma once

#include <string_view>

// What the reader and the writer of TIFF agree on.

namespace imgcache::detail {

/// A page's description that starts so goes on with the number of pages in each volume.
constexpr std::string_view tiff_volume_mark = "imgcache: pages in each volume=";

constexpr double angstroms_per_centimetre = 1e8;

}  // namespace imgcache::detail
