#include "tables/csv.hpp"

#include <fmt/core.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "core/numbers.hpp"

namespace imgcache::detail {
namespace {

constexpr std::string_view separators = ",;\t| ";
constexpr std::size_t most_cells = 1 << 16;

/// Also behind apostrophes, so that a cell's own are told from the one that guards it.
bool is_formula(std::string_view text) {
  const std::string_view rest = text.substr(std::min(text.find_first_not_of('\''), text.size()));
  return rest.size() > 1 && rest.find_first_of("=+-@") == 0 && !to_number<double>(rest);
}

/// Those of `required` that a line lacks as cells.
std::vector<std::string_view> missing_columns(std::string_view line, char separator,
                                              std::span<const std::string_view> required) {
  std::vector missing(required.begin(), required.end());
  for (std::size_t start = 0, end = 0; start <= line.size(); start = end + 1) {
    end = std::min(line.find(separator, start), line.size());
    const std::string_view name = trimmed(unquoted(trimmed(line.substr(start, end - start))));
    std::erase_if(missing, [&](std::string_view wanted) { return equal_ignoring_case(wanted, name); });
  }
  return missing;
}

}  // namespace

CsvReader::CsvReader(const TextFile& file, std::span<const std::string_view> required) : file_(file) {
  std::vector fewest(required.begin(), required.end());
  required.empty() ? find_first_line() : find_header(required, false, fewest);
  if (next_ == nullptr) find_header(required, true, fewest);  // as NumPy writes it
  if (next_ == nullptr) {
    throw FileError(file.path(), fmt::format("has no header with the columns {}", fmt::join(required, ", ")));
  }
  if (!fewest.empty()) file.fail(next_, fmt::format("the header lacks {}", fmt::join(fewest, ", ")));
  take_record();
  columns_ = cells_;
  spelt_columns_ = spelt_;
  if (std::ranges::all_of(columns_,
                          [](std::string_view name) { return to_number<double>(name).has_value(); }))
    file.fail(place_, "has numbers in place of a header that names the columns");
  while (!columns_.empty() && columns_.back().empty()) columns_.pop_back();
  for (const std::string_view name : required) {
    if (!column(name)) file.fail(place_, fmt::format("the header lacks {}", name));
  }
}

bool CsvReader::has_header(std::string_view text, std::span<const std::string_view> required) {
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    const std::string_view line = text.substr(start, end - start);
    const auto parts_all = [&](char separator) { return missing_columns(line, separator, required).empty(); };
    if (!is_comment(line) && std::ranges::any_of(separators, parts_all)) return true;
  }
  return false;
}

void CsvReader::find_first_line() {
  for (const char* start = file_.text().data(); start != file_.text().end();) {
    const std::string_view line = file_.line_at(start);
    start += line.size() + 1;
    if (is_comment(line) || line.find_first_not_of(separators) == std::string_view::npos) continue;
    const auto count = [&](char separator) { return std::ranges::count(line, separator); };
    separator_ = std::ranges::max(separators.substr(0, separators.find(' ')), {}, count);
    if (count(separator_) == 0 && line.find('"') == std::string_view::npos &&
        trimmed(line).find(' ') != std::string_view::npos)
      separator_ = ' ';
    next_ = line.data();
    return;
  }
  throw FileError(file_.path(), "has no header");
}

void CsvReader::find_header(std::span<const std::string_view> required, bool in_comments,
                            std::vector<std::string_view>& fewest_missing) {
  constexpr int most_title_lines = 1000;
  const char* start = file_.text().data();
  for (int lines = 0; lines <= most_title_lines && start != file_.text().end() && !fewest_missing.empty();
       ++lines) {
    std::string_view line = file_.line_at(start);
    start += line.size() + 1;
    if (is_comment(line) != in_comments) continue;
    if (in_comments) line.remove_prefix(line.find('#') + 1);
    for (const char separator : separators) {
      auto missing = missing_columns(line, separator, required);
      // A comment may well mention some of the columns.
      if (missing.size() >= (in_comments ? 1 : fewest_missing.size()) || fewest_missing.empty()) continue;
      fewest_missing = std::move(missing);
      separator_ = separator;
      next_ = line.data();
    }
  }
}

std::optional<std::size_t> CsvReader::column(std::string_view name) const {
  const auto matches = [&](std::string_view other) { return equal_ignoring_case(name, other); };
  const auto found = std::ranges::find_if(columns_, matches);
  if (found == columns_.end()) return std::nullopt;
  if (std::any_of(found + 1, columns_.end(), matches)) {
    file_.fail(found->data(), fmt::format("the column {} stands twice in the header", name));
  }
  return found - columns_.begin();
}

void CsvReader::take_record() {
  const auto skip_padding = [&] {
    while (is_blank(*next_) && (*next_ != separator_ || separator_ == ' ')) ++next_;
  };
  place_ = next_;
  cells_.clear();
  spelt_.clear();
  for (bool more = true; more; more = *next_++ != '\n') {
    if (cells_.size() == most_cells)
      file_.fail(place_, fmt::format("has more than {} cells, which is the limit", most_cells));
    skip_padding();
    const char* start = next_;
    if (*start == '"') {
      // Within quotes, a separator or a line's end is text, and a quote is doubled.
      for (++next_; *next_ != '"' || next_[1] == '"'; next_ += *next_ == '"' ? 2 : 1) {
        if (next_ + 1 == file_.text().end()) file_.fail(start, "a quote is not closed");
      }
    }
    while (*next_ != separator_ && *next_ != '\n') ++next_;
    spelt_.push_back(trimmed({start, next_}));
    cells_.push_back(trimmed(unquoted(spelt_.back())));
  }
}

bool CsvReader::next_row() {
  const auto is_empty = [](std::string_view text) { return text.empty(); };
  while (next_ != file_.text().end()) {
    if (const std::string_view line = file_.line_at(next_); is_comment(line)) {
      next_ += line.size() + 1;
      continue;
    }
    take_record();
    if (std::ranges::all_of(cells_, is_empty)) continue;
    while (cells_.size() > columns_.size() && cells_.back().empty()) cells_.pop_back();
    if (std::ranges::equal(cells_, columns_, equal_ignoring_case)) {
      ++joins_;
      continue;
    }
    if (cells_.size() == columns_.size()) return true;
    if (!cells_[0].empty() && equal_ignoring_case(cells_[0], columns_[0]))
      file_.fail(place_, "another table starts here, whose columns differ");
    const bool commas = separator_ == ',' && cells_.size() > columns_.size();
    file_.fail(place_,
               fmt::format("has {} cell{}, but the header has {}{}", cells_.size(),
                           cells_.size() == 1 ? "" : "s", columns_.size(),
                           commas ? "; decimal commas need quotes, or semicolons between cells" : ""));
  }
  return false;
}

std::string CsvReader::name(std::size_t column) const {
  return without_formula_guard(std::string(trimmed(cell_text(spelt_columns_[column]))));
}

std::string CsvReader::text(std::size_t column) const { return cell_text(spelt_[column]); }

double CsvReader::number(std::size_t column) const {
  auto value = to_number<double>(cells_[column]);
  if (!value) {
    std::string text(cells_[column]);
    std::ranges::replace(text, ',', '.');
    if (constexpr std::string_view minus = "\xE2\x88\x92"; text.starts_with(minus))
      text.replace(0, minus.size(), "-");
    value = to_number<double>(text);
  }
  if (!value) refuse(column, "is not a number");
  constexpr double largest = 1e15;
  if (std::abs(*value) > largest) refuse(column, "is too large");
  return *value;
}

std::int64_t CsvReader::whole_number(std::size_t column) const {
  const double value = number(column);
  const std::string_view text = cells_[column];
  if (const auto mark = text.find_first_of(".,"); mark <= 3 && mark + 4 == text.size() && value >= 1) {
    refuse(column, "may have decimals or a separator of thousands; write it without either");
  }
  if (value != std::floor(value)) refuse(column, "is not a whole number");
  return static_cast<std::int64_t>(value);
}

bool CsvReader::flag(std::size_t column) const {
  if (const auto value = to_flag(cells_[column])) return *value;
  const double value = number(column);
  if (value != 0 && value != 1) refuse(column, "is neither 0 nor 1");
  return value == 1;
}

void CsvReader::refuse(std::size_t column, const char* cause) const {
  file_.fail(place_, fmt::format("{} is {}, which {}", columns_[column], excerpt(cells_[column]), cause));
}

std::string csv_text_cell(std::string_view text) {
  const std::string cell = (is_formula(text) ? "'" : "") + std::string(text);
  return cell.find_first_of(",;|#\"' \t\r\n") == std::string::npos ? cell : csv_quoted(cell);
}

std::string without_formula_guard(std::string text) {
  if (text.starts_with('\'') && is_formula(text)) text.erase(0, 1);
  return text;
}

bool is_json_table(std::string_view text) {
  constexpr std::string_view blanks = " \t\n";
  const auto open = text.find_first_not_of(blanks);
  if (open == std::string_view::npos || text[open] != '[') return false;
  const auto next = text.find_first_not_of(blanks, open + 1);
  return next != std::string_view::npos && (text[next] == '{' || text[next] == ']');
}

std::string json_table_as_csv(const TextFile& file) {
  using Json = nlohmann::ordered_json;
  std::vector<std::string> columns;
  std::string csv;
  // Row by row, as a whole table in JSON's own form takes many times its text.
  const auto take_row = [&](int depth, Json::parse_event_t event, Json& row) {
    if (depth > 2) throw FileError(file.path(), "has a list or an object in place of a cell");
    if (depth == 1 && event != Json::parse_event_t::object_start && event != Json::parse_event_t::object_end)
      throw FileError(file.path(), "has something other than an object in place of a row");
    if (depth != 1 || event != Json::parse_event_t::object_end) return true;
    if (csv.empty()) {
      for (const auto& [key, value] : row.items()) csv += csv_quoted(columns.emplace_back(key)) + ',';
      csv += '\n';
    }
    for (const std::string& column : columns) {
      const Json cell = row.value(column, Json());
      csv +=
          (cell.is_null() ? "" : csv_quoted(cell.is_string() ? cell.get<std::string>() : cell.dump())) + ',';
    }
    csv += '\n';
    return false;
  };
  try {
    std::ignore = Json::parse(file.text(), take_row);
  } catch (const Json::parse_error& error) {
    file.fail(file.text().data() + std::min(error.byte, file.text().size()) - 1, "the JSON is malformed");
  } catch (const Json::out_of_range&) {
    throw FileError(file.path(), "has too large a number");
  }
  if (csv.empty()) throw FileError(file.path(), "has no rows");
  return csv;
}

}  // namespace imgcache::detail
