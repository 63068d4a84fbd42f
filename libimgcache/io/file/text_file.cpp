#include "io/file/text_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "core/numbers.hpp"

namespace imgcache::detail {
namespace {

std::string read_bytes(const InputFile& file, std::int64_t count) {
  std::string bytes;
  bytes.reserve(count + 1);  // for a last line's end
  bytes.resize(count);
  file.read_at(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void unify_lines(std::string& text) {
  if (constexpr std::string_view mark = "\xEF\xBB\xBF"; text.starts_with(mark)) text.erase(0, mark.size());
  if (std::size_t kept = text.find('\r'); kept != std::string::npos) {
    for (std::size_t i = kept; i < text.size(); ++i) {
      if (text[i] != '\r' || text[i + 1] != '\n') text[kept++] = text[i] == '\r' ? '\n' : text[i];
    }
    text.resize(kept);
  }
  if (!text.ends_with('\n')) text += '\n';
}

constexpr char lower_case(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

}  // namespace

std::optional<std::string> TextFile::beginning_of(const InputFile& file) {
  std::string text = read_bytes(file, std::min<std::int64_t>(file.size(), 4_KiB));
  if (text.find('\0') != std::string::npos) return std::nullopt;
  unify_lines(text);
  return text;
}

TextFile::TextFile(const InputFile& file)
    : path_(file.path()), identity_(file.identity()), in_use_(file.identity()) {
  if (!beginning_of(file)) throw FileError(path_, save_as_utf8);
  if (file.size() > most_bytes) {
    throw FileError(path_,
                    fmt::format("is text of more than {} GiB, which is the limit", most_bytes / 1_GiB));
  }
  text_ = read_bytes(file, file.size());
  unify_lines(text_);
  if (const auto zero = text_.find('\0'); zero != std::string::npos) {
    fail(&text_[zero], "has a zero byte; the file is damaged, or is not text");
  }
}

std::string_view TextFile::line_at(const char* start) const {
  const std::size_t rest = text_.data() + text_.size() - start;
  const auto* end = static_cast<const char*>(std::memchr(start, '\n', std::min(rest, longest_line + 1)));
  if (end == nullptr) fail(start, fmt::format("is longer than {} bytes, which is the limit", longest_line));
  return {start, end};
}

std::string TextFile::describe_place(const char* place) const {
  const char* first = text_.data() + first_row_;
  if (place < first) return "";
  const auto before = std::count(first, place, '\n');
  return identity_ && first_row_ == 0 ? fmt::format("line {}: ", before + 1)
                                      : fmt::format("row {}: ", before);
}

void TextFile::fail(const char* place, const std::string& cause) const {
  throw FileError(path_, describe_place(place) + cause);
}

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

bool is_comment(std::string_view line) {
  line = trimmed(line);
  constexpr std::array errors = {"#N/A", "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!"};
  return line.starts_with('#') &&
         std::ranges::none_of(errors, [&](auto error) { return line.starts_with(error); });
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, lower_case, lower_case);
}

bool starts_ignoring_case(std::string_view text, std::string_view prefix) {
  return equal_ignoring_case(text.substr(0, prefix.size()), prefix);
}

std::string_view unquoted(std::string_view text) {
  const bool quoted = text.size() > 1 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0];
  return quoted ? text.substr(1, text.size() - 2) : text;
}

std::string cell_text(std::string_view cell) {
  const std::string_view inner = unquoted(cell);
  const bool doubles = inner.size() < cell.size() && cell[0] == '"';
  std::string text;
  for (std::size_t i = 0; i < inner.size(); i += doubles && inner.substr(i).starts_with("\"\"") ? 2 : 1)
    text += inner[i];
  return text;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 200;
  std::string shown(text.substr(0, longest));
  std::ranges::replace_if(
      shown, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
  return fmt::format("'{}{}'", shown, text.size() > longest ? "..." : "");
}

std::optional<bool> to_flag(std::string_view text) {
  if (const auto number = to_number<double>(text); number == 0 || number == 1) return number == 1;
  if (equal_ignoring_case(text, "true") || equal_ignoring_case(text, "yes")) return true;
  if (equal_ignoring_case(text, "false") || equal_ignoring_case(text, "no")) return false;
  return std::nullopt;
}

}  // namespace imgcache::detail
