#include "run/quoting.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <cctype>

namespace imgcache::jobs {
namespace {

/// Takes the first character, or one byte if that does not start a character that shows as itself.
std::string_view take_character(std::string_view& text, bool& shows) {
  namespace utf = boost::locale::utf;
  const char* end = text.data();
  const utf::code_point code = utf::utf_traits<char>::decode(end, text.data() + text.size());
  const bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  shows = utf::is_valid_codepoint(code) && code >= ' ' && (code < 0x7f || code >= 0xa0) && !reorders;
  const std::string_view character = text.substr(0, shows ? end - text.data() : 1);
  text.remove_prefix(character.size());
  return character;
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_./:,=+@%").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  if (spelt_out(word, "'") == word) return fmt::format("'{}'", word);
  return fmt::format("$'{}'", spelt_out(word, "'\\"));
}

}  // namespace

std::string spelt_out(std::string_view text, std::string_view special) {
  std::string spelt;
  for (bool shows = false; !text.empty();) {
    const std::string_view character = take_character(text, shows);
    if (shows && special.find(character) == std::string_view::npos) {
      spelt += character;
    } else {
      spelt += fmt::format("\\x{:02x}", static_cast<unsigned char>(character[0]));
    }
  }
  return spelt;
}

std::string shell_words(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words)
    line += fmt::format("{}{}", line.empty() ? "" : " ", shell_word(word));
  return line;
}

}  // namespace imgcache::jobs
