#pragma once

#include "io/lists/star_list.hpp"
#include "tables/list_writer.hpp"

namespace imgcache::detail {

/// From one STAR file: its text, with chosen rows of its images' table and new values in some columns.
std::unique_ptr<ListWriter> open_star_rewriter(TextOutput& file, const ListContent& content,
                                               const StarList& star);

}  // namespace imgcache::detail
