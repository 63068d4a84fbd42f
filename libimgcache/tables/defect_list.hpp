#pragma once

#include <imgcache/core/shape.hpp>
#include <vector>

#include "io/file/text_file.hpp"

namespace imgcache::detail {

/// Reads RELION's and MotionCor's list of a detector's defects: a line of x, y, width and height for each.
/// Gives 1 for each pixel that they cover, and 0 for the others. Throws FileError, also for one wholly
/// outside `frame`.
std::vector<std::uint8_t> read_defect_list(const TextFile& text, Shape frame);

}  // namespace imgcache::detail
