#pragma once

#include <imgcache/tables/table.hpp>

#include "io/file/text_file.hpp"

namespace imgcache::jobs {

constexpr const char* coordinate_x_label = "rlnCoordinateX";
constexpr const char* coordinate_y_label = "rlnCoordinateY";
/// In place of rlnMicrographName, where a table has only the images' numbers.
constexpr const char* image_number_label = "imgcacheImage";

/// Whether text has a header with the columns of coordinates.
bool has_picks_header(std::string_view text);

/// CSV of picks, or of poses that were found on boxes, in RELION's columns. Throws FileError.
Table read_csv_picks(const detail::TextFile& text);

}  // namespace imgcache::jobs
