#include "support/flags.hpp"

#include <fmt/core.h>

#include <charconv>
#include <imgcache/core/error.hpp>
#include <utility>

namespace imgcache::app {
namespace {

template <class T>
std::optional<T> read_between(std::string_view text, T least, T most) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [rest, failure] = std::from_chars(text.data(), end, value);
  if (failure == std::errc() && rest == end && value >= least && value <= most) return value;
  return std::nullopt;
}

}  // namespace

ImageRange parse_range(std::string_view text) {
  const auto malformed = [&] {
    return InvalidArgument(fmt::format("'{}' is not a range such as 10:20, 10: or :20", text));
  };
  const auto read_end = [&](std::string_view part) -> std::optional<std::int64_t> {
    const auto end = read_between<std::int64_t>(part, 0, std::numeric_limits<std::int64_t>::max());
    if (!end && !part.empty()) throw malformed();
    return end;
  };
  const auto colon = text.find(':');
  if (colon == std::string_view::npos) throw malformed();
  const ImageRange range{read_end(text.substr(0, colon)).value_or(0), read_end(text.substr(colon + 1))};
  if (range.last && *range.last <= range.first) {
    throw InvalidArgument(fmt::format("the range {} is empty; its end is excluded", text));
  }
  return range;
}

std::int64_t parse_integer(std::string_view text, std::int64_t least, std::int64_t most) {
  if (const auto value = read_between(text, least, most)) return *value;
  throw InvalidArgument(fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
}

double parse_number(std::string_view text, double least, double most) {
  if (const auto value = read_between(text, least, most)) return *value;
  throw InvalidArgument(fmt::format("'{}' is not a number from {} to {}", text, least, most));
}

Flag argument(std::string name, std::string help, std::string& path) {
  return {std::move(name), "PATH", std::move(help), set_path(path), true};
}

Flag arguments(std::string name, std::string help, std::vector<std::string>& paths) {
  const auto add = [&paths](const std::string& text) { set_path(paths.emplace_back())(text); };
  return {std::move(name), "PATH...", std::move(help), add, true, true};
}

Flag output_flag(std::string value, std::string help, std::string& path) {
  return {"-o,--output", std::move(value), std::move(help), set_path(path), true};
}

Flag toggle(std::string names, std::string help, bool& target, bool value) {
  return {std::move(names), "", std::move(help), [&target, value](const std::string&) { target = value; }};
}

Flag hidden(Flag flag) {
  flag.hidden = true;
  return flag;
}

Flag offering(std::string choices, Flag flag) {
  flag.choices = std::move(choices);
  return flag;
}

Setter set_path(std::string& path) {
  return [&path](const std::string& text) {
    if (text.empty()) throw InvalidArgument("the name is empty");
    path = text;
  };
}

}  // namespace imgcache::app
