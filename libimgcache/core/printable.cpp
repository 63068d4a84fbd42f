#include <fmt/core.h>

#include <boost/locale/utf.hpp>
#include <cstdint>
#include <imgcache/core/printable.hpp>

namespace imgcache {
namespace {

/// Unicode's controls, its separators of lines and paragraphs, and its marks of direction.
bool is_control(std::uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e || code == 0x200f ||
         (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

std::string printable(std::string_view text, std::string_view kept) {
  std::string shown;
  while (!text.empty()) {
    const char* end = text.data();
    const std::uint32_t code = boost::locale::utf::utf_traits<char>::decode(end, text.data() + text.size());
    const std::size_t bytes = boost::locale::utf::is_valid_codepoint(code) ? end - text.data() : 0;
    if (bytes > 0 && (!is_control(code) || kept.find(text[0]) != std::string_view::npos)) {
      shown += text.substr(0, bytes);
    } else if (bytes > 1) {
      shown += fmt::format("\\u{:04x}", code);
    } else {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(bytes > 0 ? bytes : 1);
  }
  return shown;
}

}  // namespace imgcache
