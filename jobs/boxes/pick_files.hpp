#pragma once

#include <imgcache/tables/table.hpp>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "boxes/csv_picks.hpp"
#include "io/file/text_file.hpp"
#include "io/lists/listed_paths.hpp"
#include "micrographs/micrograph_table.hpp"

// The files that say where boxes are. Everything here throws FileError.

namespace imgcache::jobs {

/// The files that were read. While it lives, no output may replace them.
struct ReadFiles {
  void add(const std::string& path);

  std::vector<std::string> paths;
  std::vector<std::shared_ptr<const void>> claims;
};

/// What --micrographs names: RELION's list, or one file of images.
class GivenMicrographs {
 public:
  /// `path` may be empty.
  GivenMicrographs(std::string path, ReadFiles& read);

  const std::string& path() const { return path_; }
  bool is_list() const { return is_list_; }
  const MicrographTable& table() const { return table_; }

  /// The row of a micrograph: that of the same file, or else the only one whose name ends most like it.
  std::optional<std::int64_t> row_of(std::string_view name) const;
  /// The micrograph of a coordinate file, such as a.mrc for a_autopick.star.
  std::optional<std::string> named_by(const std::string& coordinates) const;
  /// The micrograph that a table of ours calls by this number.
  std::optional<std::string> numbered(std::int64_t image) const;

 private:
  std::optional<std::int64_t> nearest(const std::string& key, const std::string& path) const;

  std::string path_;
  bool is_list_ = false;
  MicrographTable table_;
  std::multimap<std::string, std::int64_t> rows_;  ///< by their numbers and their files' stems
};

/// A table's text, of any format.
struct PickText {
  explicit PickText(const std::string& path);
  explicit PickText(const Table& table);

  std::optional<detail::TextFile> text;
  bool is_star = false;
};

/// Whether a file is a table with coordinates, or RELION's list of such.
bool holds_picks(const std::string& path);

/// The picks in RELION's columns, each with a micrograph whose name holds in the working folder if it was
/// found. There may be no rows. `is_alone` lets a table that names no micrograph be about the only one given.
Table read_picks(PickText text, const GivenMicrographs& given, bool is_alone, ReadFiles& read);

/// With `rename(cell)`, which is asked once for each, in place of each cell.
Column renamed_cells(const Column& column, const std::function<std::string(const std::string&)>& rename);

/// The name by which a file that a table names is found from the working folder.
std::string micrograph_from_here(std::string name, const detail::ListedPaths& paths, bool of_csv);

}  // namespace imgcache::jobs
