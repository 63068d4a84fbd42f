#include "io/json_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/csv_text.hpp"

namespace imgcache::detail {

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
