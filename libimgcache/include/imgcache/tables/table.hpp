#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/core/alignment.hpp>
#include <imgcache/io/file_info.hpp>
#include <imgcache/tables/column.hpp>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Tables of particles, poses or anything else, with all their columns. docs/tables.md has the conventions.
// A table that cannot serve a call throws InvalidArgument, and a file, also one that it names, FileError.

namespace imgcache {
namespace detail {
struct TableState;
}  // namespace detail

class Stack;

/// Whose conventions a table's columns follow. TSV and JSON have those of CSV.
enum class TableFormat { csv, star, lst };

/// Named columns of one length, in memory. A plain value that is cheap to copy; threads may share it as long
/// as none changes it. It remembers where the files that it names are, so it may be written to any folder.
class Table {
 public:
  /// One row, for the time of a call of filter().
  struct Row {
    const Table& table;
    std::int64_t position;

    double number(std::string_view column) const { return table[column].number(position); }
    std::string_view text(std::string_view column) const { return table[column].text(position); }
  };

  /// Without columns. The first that is set gives it its size.
  explicit Table(TableFormat format = TableFormat::csv);
  Table(const Table&) = default;
  Table& operator=(const Table&) & = default;
  ~Table() = default;

  TableFormat format() const;
  /// The number of rows.
  std::int64_t size() const;
  /// What the call that made this table assumed or left out, a line each.
  std::vector<std::string> notes() const;

  /// Their names, in order. A name is found in any letter case.
  std::vector<std::string> columns() const;
  bool contains(std::string_view column) const;
  Column operator[](std::string_view column) const;
  /// Replaces a column, or adds it at the end.
  void set(const std::string& column, const Column& values) &;
  void erase(std::string_view column) &;

  /// The names of a STAR file's other tables, such as "optics".
  std::vector<std::string> blocks() const;
  Table block(std::string_view name) const;
  void set_block(const std::string& name, const Table& block) &;

  /// These rows, in this order.
  [[nodiscard]] Table select(const std::vector<std::int64_t>& rows) const;
  [[nodiscard]] Table filter(const std::vector<bool>& mask) const;
  [[nodiscard]] Table filter(const std::function<bool(Row)>& keeps) const;

  /// With another format's columns for the images, poses, classes and scores, and with all other columns.
  [[nodiscard]] Table convert(TableFormat format) const;

  /// One for each row, in the pixels of the images that the table names. A missing score is NaN.
  std::vector<Alignment> poses() const;
  /// With these poses, classes and scores, one for each row, in those same pixels. STAR and LST leave out the
  /// rows without a result, and STAR cannot hold a mirror.
  [[nodiscard]] Table with_poses(std::span<const Alignment> poses) const;
  /// The same for poses that were found on `images`, one for each row and in the rows' order. They may be
  /// resampled copies of the table's own, as their pixel sizes scale the shifts, but not moved ones.
  [[nodiscard]] Table with_poses(std::span<const Alignment> poses, const Stack& images) const;

 private:
  friend struct detail::Internals;
  explicit Table(std::shared_ptr<const detail::TableState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::TableState> state_;
};

/// CSV, TSV, JSON, STAR or LST, by its content, or a compound dataset, as "file.h5:/table".
Table read_table(const std::string& path);

/// Converts the table to the format of the extension: .star, .lst, .json, .tsv, "file.h5:/table", or else
/// CSV. It appears only when it is complete. Of the options, `force` and `in_place` count, for HDF5. Returns
/// what the user should know about it, a line each.
std::vector<std::string> write_table(const Table& table, const std::string& path,
                                     const WriteOptions& options = {});

/// Each row of `left`, in order, with the columns of each row of `right` that agrees in the `keys`. Without
/// keys, rows agree if they name the same image, in any format. A column that both have with different values
/// gains "_right".
Table join(const Table& left, const Table& right, const std::vector<std::string>& keys = {});

/// The rows of tables of one format, one after another. STAR's optics groups stay apart unless they agree.
Table concatenate(const std::vector<Table>& tables);

}  // namespace imgcache
