#pragma once

#include <imgcache/core/error.hpp>
#include <imgcache/tables/table.hpp>
#include <map>
#include <optional>

#include "core/internals.hpp"

// What a Table holds, and what its reading, writing, joining and conversion share.

namespace imgcache::detail {

class ImageList;
class TextFile;
class TextOutput;

/// Cells as they are spelt, one after another.
struct ColumnState {
  Column::Type type = Column::Type::text;
  std::string characters;
  std::vector<std::size_t> ends;

  void add(std::string_view cell) { ends.push_back(characters.append(cell).size()); }
  std::string_view operator[](std::size_t row) const {
    const std::size_t start = row == 0 ? 0 : ends[row - 1];
    return std::string_view(characters).substr(start, ends[row] - start);
  }
};

Column make_column(ColumnState cells, Column::Type type);
/// Of the narrowest type that holds all cells. A number with a leading zero is text.
Column infer_column(ColumnState cells);
Column select_cells(const Column& column, const std::vector<std::int64_t>& rows);
Column repeat_cell(std::string_view cell, std::int64_t count);

inline bool holds_numbers(const Column& column) { return column.type() <= Column::Type::real; }
inline bool is_blank_column(const Column& column) { return Internals::state(column)->characters.empty(); }
/// As spreadsheets, R, pandas and RELION write a value that they lack.
bool is_missing_cell(std::string_view cell);
/// Empty if the cell is missing.
std::string cell_as_json(const Column& column, std::int64_t row);

struct TableState {
  TableFormat format = TableFormat::csv;
  std::string name = "the table";  ///< for messages
  std::int64_t size = 0;
  std::vector<std::pair<std::string, Column>> columns;
  std::vector<std::string> notes;
  /// Where the files that it names were when it was read. Other names hold in the working folder.
  std::map<std::string, std::string, std::less<>> paths;
  bool is_concatenated = false;  ///< so one number in the column image may mean two images

  // Of STAR.
  std::string block_name = "particles";
  bool is_loop = true;
  std::vector<std::pair<std::string, Table>> blocks;
  std::size_t blocks_before = 0;
  std::string version;        ///< the comment by which RELION knows it
  std::string class_numbers;  ///< see class_numbers_remark

  std::string own_keys;  ///< of LST; see own_keys_remark
};

inline const TableState& state_of(const Table& table) { return *Internals::state(table); }

inline Table make_table(TableState state) {
  return Internals::make<Table>(std::make_shared<const TableState>(std::move(state)));
}

TableState read_csv_table(const TextFile& text);
void write_csv(const Table& table, char separator, TextOutput& output);

/// A copy that `change(state)` has changed.
template <class Change>
Table changed(const Table& table, Change change) {
  TableState state = state_of(table);
  change(state);
  return make_table(std::move(state));
}

/// 0, 1, 2 and so on.
std::vector<std::int64_t> count_up(std::int64_t count);

[[noreturn]] void refuse_table(const Table& table, const std::string& cause);

/// The parsers throw FileError, but a table in memory is an argument.
template <class Work>
auto as_argument(const Table& table, Work work) {
  try {
    return work();
  } catch (const FileError& error) {
    if (error.path() != state_of(table).name || error.code()) throw;
    throw InvalidArgument(error.what());
  }
}

/// Adds a column whose name gains `suffix` if the table has one of that name with other values.
void add_column_apart(Table& table, std::string name, const Column& column, std::string_view suffix);

// The files that a table names.

/// The column that names them, if there is one.
std::optional<std::string> name_column(const Table& table);
/// Whether the rows say which file each image is in.
bool names_files(const Table& table);
/// With `rename(name)`, which is asked once for each, in place of each file's name.
Table rename_files(const Table& table, const std::function<std::string(const std::string&)>& rename);
/// With the path of each file that was found in place of its name.
Table with_absolute_names(const Table& table);

/// The same file by a relative path.
std::string from_working_folder(const std::string& path);

// A table and its text.

/// `name` is for messages.
Table parse_table(TextFile text, TableFormat format, const std::string& name);
/// For the parsers that know a format's conventions. Its files have absolute names.
TextFile text_of(const Table& table);
/// As write_table() would to the output's path, but with no signature in STAR. Returns the notes.
std::vector<std::string> write_table_text(const Table& table, TextOutput& output,
                                          const std::string& producer);
/// Of STAR or LST.
std::shared_ptr<const ImageList> list_of(const Table& table);

// STAR's optics.

bool has_block(const Table& table, std::string_view name);
/// With the values of each row's optics group in the row, and without the block.
Table flatten_optics(const Table& table);
/// Moves those of these columns that it has into the optics block, with a group for each set of values.
Table gather_optics(Table table, const std::vector<std::string>& columns);

}  // namespace imgcache::detail
