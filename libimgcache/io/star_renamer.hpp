#pragma once

#include <memory>
#include <string>

#include "io/list_writer.hpp"
#include "io/star_list.hpp"

namespace imgcache::detail {

/// Copies a STAR file with all of its tables and columns, for a copy of its images: the nth row that is added
/// names the nth image of `stack`. Assignments are ignored. The images' table must be a loop.
std::unique_ptr<ListWriter> open_star_renamer(OutputFile& file, const StarList& star,
                                              const std::string& stack);

}  // namespace imgcache::detail
