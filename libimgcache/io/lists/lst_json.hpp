#pragma once

#include <imgcache/core/header.hpp>
#include <string>
#include <string_view>
#include <vector>

// The third field of an EMAN list's record, as EMAN2's JSON. Both throw InvalidArgument if it is malformed.

namespace imgcache::detail {

/// EMAN2 keeps a particle's half set, or its 3D class, under the first. Where an input has that, ours takes
/// the second.
constexpr const char* lst_class_key = "class";
constexpr const char* lst_other_class_key = "imgcache_class";
/// In EMAN2, the lower the better.
constexpr const char* lst_score_key = "score";

/// Sets the attributes that a Header can hold. Text that is not JSON becomes "lst_comment".
void read_lst_comment(std::string_view comment, Header& header);

/// Each key that has a value, and that as JSON.
std::vector<std::pair<std::string, std::string>> read_lst_attributes(std::string_view comment);

/// `comment` without these keys.
std::string without_keys(std::string_view comment, const std::vector<const char*>& keys);

/// All of `comment` with the attributes of `header` on top; empty if there is nothing.
std::string write_lst_comment(std::string_view comment, const Header& header);

}  // namespace imgcache::detail
