#pragma once

#include "io/lists/star_list.hpp"
#include "tables/list_writer.hpp"

namespace imgcache::detail {

constexpr const char* only_we_invert =
    "the stacks that it names hold dark particles, which RELION will not invert; convert writes bright "
    "copies";

/// From one STAR file: its text, with chosen rows of its images' table and new values in some columns.
std::unique_ptr<ListWriter> open_star_rewriter(TextOutput& file, const ListContent& content,
                                               const StarList& star);

}  // namespace imgcache::detail
