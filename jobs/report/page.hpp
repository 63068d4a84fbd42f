#pragma once

#include <string>
#include <string_view>

#include "run/run.hpp"

// What the pages of all jobs are made of. Arguments are HTML, unless they are called `text` or `title`.

namespace imgcache::jobs {

/// 0 of nothing.
double percent(std::int64_t part, std::int64_t whole);

std::string section(std::string_view id, std::string_view heading, std::string_view html);
std::string paragraph(std::string_view html);
std::string side_by_side(std::string_view html);
std::string warning_box(std::string_view text);
std::string headline(std::string_view name, std::string_view value);

/// Has the run write the page as it finishes, with its times, its counters and its command at the end.
void finish_page(Run& run, detail::OutputFile& file, std::string title, std::string headlines,
                 std::string sections);

}  // namespace imgcache::jobs
