#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "io/file/text_file.hpp"

// The syntax of STAR as RELION uses it: a row is a line. What the columns mean is in star_list.hpp.

namespace imgcache::detail {

/// Takes the next value, with its quotes, off a line. Empty at the line's end or a comment.
std::string_view take_star_value(const TextFile& file, const char*& next);

/// A loop, or a run of labels with one value each, which is a table of one row. It points into its file.
struct StarTable {
  static constexpr std::size_t most_columns = 4096;

  const TextFile* file = nullptr;
  std::string_view name;                 ///< of its block, without "data_"
  std::string_view extent;               ///< its lines, from "loop_" to the last row
  std::vector<std::string_view> labels;  ///< without the underscore
  std::vector<const char*> rows;         ///< where each starts
  std::vector<std::string_view> values;  ///< only if it is not a loop

  /// In any letter case.
  std::optional<std::size_t> column(std::string_view label) const;

  /// Calls `visit(column, value)` for a row. Throws unless that has a value for each column.
  template <class Visit>
  void for_each_value(std::int64_t row, Visit visit) const {
    std::size_t count = 0;
    if (!values.empty()) {
      for (const std::string_view value : values) visit(count++, value);
      return;
    }
    const char* next = rows[row];
    for (auto value = take_star_value(*file, next); !value.empty(); value = take_star_value(*file, next)) {
      if (count < labels.size()) visit(count, value);
      ++count;
    }
    if (count != labels.size()) refuse_row(row, count);
  }

 private:
  [[noreturn]] void refuse_row(std::int64_t row, std::size_t count) const;
};

/// In quotes, if STAR would take the text for a label, a keyword, a comment or several values. An error names
/// `path`.
std::string star_value(std::string_view text, const std::string& path);

/// "000001@file" for the number 0.
std::string star_image_name(const std::string& file, std::int64_t number);

std::string star_loop_header(const std::vector<std::string_view>& labels);

/// Whether a line is the "data_NAME" that begins a block.
bool begins_star_block(std::string_view line);

/// Finds the tables and their rows. What comes before the first block is passed over.
std::vector<StarTable> read_star_tables(const TextFile& file);

}  // namespace imgcache::detail
