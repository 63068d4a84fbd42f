#pragma once

#include <imgcache/core/header.hpp>
#include <string>
#include <string_view>

// The third field of an EMAN list's record, as EMAN2's JSON. Both throw InvalidArgument if it is malformed.

namespace imgcache::detail {

constexpr const char* lst_class_key = "class";
constexpr const char* lst_score_key = "score";

/// Sets the attributes that a Header can hold. Text that is not JSON becomes "lst_comment".
void read_lst_comment(std::string_view comment, Header& header);

/// `comment` without its pose, class and score.
std::string without_assignment(std::string_view comment);

/// All of `comment` with the attributes of `header` on top; empty if there is nothing.
std::string write_lst_comment(std::string_view comment, const Header& header);

}  // namespace imgcache::detail
