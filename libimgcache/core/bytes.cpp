#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>

namespace imgcache {

std::int64_t parse_bytes(std::string_view text) {
  double number = 0;
  const char* end = text.data() + text.size();
  auto [rest, failure] = std::from_chars(text.data(), end, number);
  std::string unit(std::find_if(rest, end, [](char c) { return c != ' '; }), end);
  for (char& c : unit) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));

  constexpr std::string_view prefixes = "kmgt";
  if (auto power = unit.empty() ? std::string::npos : prefixes.find(unit[0]); power != std::string::npos) {
    number = std::ldexp(number, 10 * static_cast<int>(power + 1));
    unit.erase(0, unit.ends_with("ib") ? 2 : 1);
  }
  if (failure != std::errc() || !(unit.empty() || unit == "b") || !(number >= 0 && number < 0x1p62)) {
    throw InvalidArgument(fmt::format("'{}' is not a size such as 512M or 2G", text));
  }
  return static_cast<std::int64_t>(number);
}

std::string format_bytes(std::int64_t bytes) {
  constexpr std::array units = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= 1024 && unit + 1 < units.size(); ++unit) value /= 1024;
  return fmt::format("{:.4g} {}", value, units[unit]);
}

}  // namespace imgcache
