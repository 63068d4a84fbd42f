#pragma once

#include <cstdint>

// What a file may claim. Each is far above real use, and docs/formats.md states them.

namespace imgcache::detail::limits {

/// Pixels along one axis of an image.
constexpr std::int64_t axis_length = std::int64_t{1} << 24;
/// Images in one file or list.
constexpr std::int64_t image_count = (std::int64_t{1} << 31) - 1;
/// Bytes of one header: MRC's extended header, a SPIDER header, or one HDF5 attribute.
constexpr std::int64_t header_bytes = std::int64_t{1} << 30;
/// Bytes in one line of a text file.
constexpr std::int64_t line_bytes = std::int64_t{1} << 24;
/// Lists that name lists, one inside another.
constexpr int list_depth = 16;
/// HDF5 links that lead to links.
constexpr int link_depth = 16;
/// HDF5 groups within groups, where all are searched: the search recurses, and each name holds those above
/// it.
constexpr int group_depth = 256;

}  // namespace imgcache::detail::limits
