#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/numbers.hpp"
#include "io/file/text_file.hpp"

namespace imgcache::detail {

/// Reads a CSV file row by row, as spreadsheets and people save it. It points into the file.
class CsvReader {
 public:
  /// The header is the first line that has all of the `required` columns, parted by commas, semicolons, tabs,
  /// bars or spaces. What stands above it is passed over. It may be a comment, if no other line names any of
  /// them. If none is required, it is the first line that is no comment.
  CsvReader(const TextFile& file, std::span<const std::string_view> required);

  /// Whether a line of `text` is such a header, and no comment.
  static bool has_header(std::string_view text, std::span<const std::string_view> required);

  const std::vector<std::string_view>& columns() const { return columns_; }
  /// A column's, as text() gives a cell.
  std::string name(std::size_t column) const;
  char separator() const { return separator_; }
  /// In any letter case.
  std::optional<std::size_t> column(std::string_view name) const;

  /// Moves to the next row, past blank rows, comments and repeats of the header. False at the end.
  bool next_row();
  /// How often the header was repeated before this row.
  std::int64_t joins() const { return joins_; }
  const char* place() const { return place_; }
  /// Without quotes and the spaces around it; empty if there is no such column.
  std::string_view cell(std::optional<std::size_t> column) const { return column ? cells_[*column] : ""; }
  /// With doubled quotes made single, and with the spaces within its quotes.
  std::string text(std::size_t column) const;

  /// These throw unless the cell holds such a value. A decimal comma is accepted.
  double number(std::size_t column) const;
  std::int64_t whole_number(std::size_t column) const;
  bool flag(std::size_t column) const;
  /// Throws a FileError that names the line and the cell, and ends with `cause`.
  [[noreturn]] void refuse(std::size_t column, const char* cause) const;

 private:
  /// Moves to the first line that lacks the fewest of the columns, if any lacks fewer than `fewest_missing`.
  void find_header(std::span<const std::string_view> required, bool in_comments,
                   std::vector<std::string_view>& fewest_missing);
  void find_first_line();
  /// Splits the record at `next_` into `cells_`, and moves on.
  void take_record();

  const TextFile& file_;
  const char* next_ = nullptr;
  const char* place_ = nullptr;
  char separator_ = ',';
  std::int64_t joins_ = 0;
  std::vector<std::string_view> columns_;
  std::vector<std::string_view> spelt_columns_;
  std::vector<std::string_view> cells_;
  std::vector<std::string_view> spelt_;  ///< the cells with their quotes
};

inline std::string csv_quoted(std::string_view text) {
  std::string cell = "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

/// A path as a cell of CSV. One that a spreadsheet would run as a formula or take for a number gains "./",
/// which names the same file.
inline std::string csv_path_cell(std::string path) {
  if (path.find_first_of("=+-@ \t\r\n'") == 0 || to_number<double>(path)) path.insert(0, "./");
  return path.find_first_of(",;|#\"' \t\r\n") == std::string::npos ? path : csv_quoted(path);
}

/// Any other text as a cell. What a spreadsheet would run as a formula gains an apostrophe.
std::string csv_text_cell(std::string_view text);
/// Takes that apostrophe off again.
std::string without_formula_guard(std::string text);

/// Whether text starts as a JSON array of objects does.
bool is_json_table(std::string_view text);

/// The same table as CSV, in which the objects are the lines from 2 on. Throws FileError.
std::string json_table_as_csv(const TextFile& file);

}  // namespace imgcache::detail
