#pragma once

#include <string>
#include <string_view>

#include "pictures/canvas.hpp"

namespace imgcache::jobs {

/// Any bytes as text, for an element or an attribute. Controls, and bytes that are not UTF-8, become \xNN.
std::string html_text(std::string_view text);

/// An <img> that holds its picture.
std::string html_image(const Canvas& picture, std::string_view description);

/// A whole document, which loads nothing and runs nothing. `title` is text, and `body` is HTML.
std::string html_page(std::string_view title, std::string_view body);

}  // namespace imgcache::jobs
