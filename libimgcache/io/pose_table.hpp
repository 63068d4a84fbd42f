#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "io/format.hpp"
#include "io/image_list.hpp"

namespace imgcache::detail {

class CsvTable;

struct PoseRow {
  std::int64_t image = 0;  ///< its number as CSV gives it, or else its row in the list
  bool failed = false;     ///< a row of CSV without a result
  Assignment assignment;
  std::int32_t file = 0;        ///< position in PoseTable::files(), if there are any
  std::int64_t index = 0;       ///< the image's number in that file
  const char* place = nullptr;  ///< in the table's text
};

/// The poses in a CSV, STAR or LST file. Of several rows of a CSV file for one image, the best is kept.
class PoseTable {
 public:
  /// `pixel_size` holds for a STAR file that has none.
  PoseTable(const std::string& path, std::optional<double> pixel_size);
  PoseTable(const PoseTable&) = delete;
  PoseTable& operator=(const PoseTable&) = delete;

  const std::string& path() const { return text_->path(); }
  /// Null for CSV.
  const std::shared_ptr<const ImageList>& list() const { return list_; }
  const std::vector<PoseRow>& rows() const { return rows_; }
  const std::vector<std::string>& notes() const { return notes_; }
  /// Those of a CSV file that are not read.
  const std::vector<std::string_view>& other_columns() const { return other_columns_; }

  /// The distinct files that the rows name. CSV names none unless it has the columns file and index.
  const std::vector<std::string_view>& files() const { return files_; }

  struct Places {
    std::vector<std::optional<std::int64_t>> positions;  ///< nothing for a row whose file is skipped
    std::optional<std::string> note;
  };

  /// Where each row's image is in a stack: by its file and its number there, or else by the column image.
  /// Throws if one is absent.
  Places find_in(const Reader& stack, const std::string& stack_path) const;

  [[noreturn]] void fail(const PoseRow& row, const std::string& cause) const;

 private:
  void read_csv();
  void read_origin(const CsvTable& csv, std::size_t file, std::size_t index, PoseRow& row);
  void keep_best_rows();

  std::shared_ptr<const ImageList> list_;
  std::shared_ptr<const TextFile> text_;
  std::vector<PoseRow> rows_;
  std::map<std::string, std::int32_t> csv_files_;  ///< their positions in files_
  std::vector<std::string_view> files_;
  std::vector<std::string> notes_;
  std::vector<std::string_view> other_columns_;
};

}  // namespace imgcache::detail
