#pragma once

#include <string>
#include <string_view>
#include <vector>

// How values and labels are spelt in STAR output.

namespace imgcache::detail {

/// A value as it stands in a column of numbers.
std::string star_cell(double value);

/// In quotes, if STAR would take the text for a label, a keyword, a comment or several values. An error names
/// `path`.
std::string star_value(std::string_view text, const std::string& path);

/// "000001@file" for the number 0.
std::string star_image_name(const std::string& file, std::int64_t number);

std::string star_loop_header(const std::vector<std::string_view>& labels);

/// The comment that holds these remarks, or nothing without any.
std::string star_remarks(const std::string& remarks);
/// A STAR file's text without that comment and without its mark, which a copy must not inherit.
std::string_view without_own_comments(std::string_view text);

}  // namespace imgcache::detail
