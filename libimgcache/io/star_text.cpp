#include "io/star_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/numbers.hpp"
#include "io/mark.hpp"
#include "io/text_file.hpp"

namespace imgcache::detail {
namespace {

constexpr std::string_view remarks_start = "# For imgcache:";

}  // namespace

std::string star_cell(double value) { return fmt::format("{:11.6f}", rounded(value, 6)); }

std::string star_value(std::string_view text, const std::string& path) {
  const auto starts_with = [&](std::string_view word) { return starts_ignoring_case(text, word); };
  constexpr std::array reserved = {"_", ";", "$", "data_", "loop_", "stop_", "save_", "global_"};
  if (text.find_first_of(" #") == std::string_view::npos && std::ranges::none_of(reserved, starts_with))
    return std::string(text);
  // Some readers end a value at any quote of its kind, and the others only at one before a space.
  for (const std::string_view ending : {"\"", "'", "\" ", "' "}) {
    if (text.find(ending) == std::string_view::npos) return fmt::format("{0}{1}{0}", ending[0], text);
  }
  throw FileError(path, "STAR cannot hold a name with both kinds of quotes before spaces");
}

std::string star_image_name(const std::string& file, std::int64_t number) {
  return star_value(fmt::format("{:06}@{}", number + 1, file), file);
}

std::string star_loop_header(const std::vector<std::string_view>& labels) {
  std::string text = "loop_\n";
  for (std::size_t i = 0; i < labels.size(); ++i) text += fmt::format("_{} #{}\n", labels[i], i + 1);
  return text;
}

std::string star_remarks(const std::string& remarks) {
  return remarks.empty() ? "" : fmt::format("{}{}\n", remarks_start, remarks);
}

std::string_view without_own_comments(std::string_view text) {
  text = without_mark(text);
  return text.starts_with(remarks_start) ? text.substr(text.find('\n') + 1) : text;
}

}  // namespace imgcache::detail
