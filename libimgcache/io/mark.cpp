#include "io/mark.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <imgcache/io/file_info.hpp>

#include "core/numbers.hpp"
#include "io/mrc_header.hpp"

namespace imgcache::detail {
namespace {

constexpr std::string_view comment_start = "# ";
constexpr std::string_view counts_start = ", counts ";

/// As every format can hold it.
std::string stored_name(const std::string& producer) {
  constexpr std::size_t longest = 40;
  std::string name = producer.substr(0, longest);
  std::ranges::replace_if(
      name, [](char c) { return c <= ' ' || c > '~' || c == ','; }, '_');
  return name;
}

}  // namespace

std::string mark_text(const std::string& producer, const Header& first) {
  std::string text = fmt::format("{} {}", MrcHeader::own_label, stored_name(producer));
  if (const auto* counts = first.find<std::int64_t>(counts_checksum_key))
    text += fmt::format("{}{}", counts_start, static_cast<std::uint32_t>(*counts));
  return text;
}

std::string mark_comment(const std::string& producer) {
  return fmt::format("{}{}\n", comment_start, mark_text(producer));
}

std::optional<Mark> parse_mark(std::string_view text) {
  text = text.substr(0, text.find_first_of(std::string_view("\n\0", 2)));
  if (text.starts_with(comment_start)) text.remove_prefix(comment_start.size());
  if (!text.starts_with(MrcHeader::own_label)) return std::nullopt;
  text.remove_prefix(std::min(MrcHeader::own_label.size() + 1, text.size()));
  text = text.substr(0, text.find(" ["));  // a list's remarks
  text = text.substr(0, text.find_last_not_of(' ') + 1);
  const auto end = text.find(counts_start);
  Mark mark{stored_name(std::string(text.substr(0, end))), std::nullopt};
  if (end != std::string_view::npos)
    mark.counts = to_number<std::int64_t>(text.substr(end + counts_start.size()));
  return mark;
}

std::optional<Mark> parse_list_mark(std::string_view text) {
  if (constexpr std::string_view lst = "#LSX\n"; text.starts_with(lst)) text.remove_prefix(lst.size());
  return parse_mark(text);
}

std::string_view without_mark(std::string_view text) {
  return parse_mark(text) ? text.substr(text.find('\n') + 1) : text;
}

bool is_by(const std::optional<Mark>& mark, const std::string& producer) {
  return mark && mark->producer == stored_name(producer);
}

std::string describe_stranger(const std::optional<Mark>& mark, const std::string& producer) {
  const std::string origin = !mark                    ? "nothing marks it as written by " + producer
                             : mark->producer.empty() ? "imgcache 0.1.0 wrote it"
                                                      : mark->producer + " wrote it, not " + producer;
  return fmt::format("is in the way, and {}; choose another name, or replace it with {}", origin,
                     name_of_force(producer));
}

const char* name_of_force(const std::string& producer) {
  return producer == WriteOptions().producer ? "the option force" : "--force";
}

}  // namespace imgcache::detail
