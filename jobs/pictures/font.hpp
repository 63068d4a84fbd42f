#pragma once

#include <string_view>

#include "pictures/canvas.hpp"

namespace imgcache::jobs {

constexpr int letter_width = 12;  ///< with the space after it
constexpr int letter_height = 18;

constexpr int text_width(std::string_view text) { return static_cast<int>(text.size()) * letter_width; }

/// Each byte that is not printable ASCII becomes a question mark.
void draw_text(Canvas& canvas, int left, int top, std::string_view text, Ink ink);

}  // namespace imgcache::jobs
