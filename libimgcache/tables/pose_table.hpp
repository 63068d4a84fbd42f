#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/format.hpp"
#include "io/lists/image_list.hpp"
#include "tables/named_files.hpp"

namespace imgcache::detail {

/// Those that a CSV file needs.
constexpr std::array<std::string_view, 4> pose_columns = {"image", "alpha", "tx", "ty"};
constexpr std::array<std::string_view, 3> peak_columns = {"image", "dx", "dy"};

struct PoseRow {
  std::int64_t image = 0;  ///< its number as CSV gives it, or else its row in the list
  bool failed = false;     ///< a row of CSV without a result
  Assignment assignment;
  std::int32_t file = 0;                ///< position in PoseTable::files(), if there are any
  std::int64_t index = 0;               ///< the image's number in that file
  std::optional<TiffRows> tiff_rows{};  ///< as a table that is no list states it
  std::int64_t joins = 0;               ///< how many tables come before its own, where several are joined
  const char* place = nullptr;          ///< in the table's text
  std::int64_t row = 0;                 ///< its position there
  double dz = 0;                        ///< in a table of volumes' shifts
};

/// The poses in a CSV, JSON, STAR or LST file, or those that undo the shifts in a table of peaks. Of several
/// rows of a CSV file for one image, the best is kept.
class PoseTable {
 public:
  /// `pixel_size` holds for a STAR file that has none, and otherwise that of its stacks does.
  PoseTable(const std::string& path, std::optional<double> pixel_size);
  /// These two are of a Table, and keep all rows.
  PoseTable(std::shared_ptr<const ImageList> list, std::optional<double> pixel_size);
  explicit PoseTable(TextFile csv);
  PoseTable(const PoseTable&) = delete;
  PoseTable& operator=(const PoseTable&) = delete;

  std::string path() const { return text_->path(); }
  bool is_in_a_file() const { return text_->identity().has_value(); }
  /// Null for CSV.
  const std::shared_ptr<const ImageList>& list() const { return list_; }
  const std::vector<PoseRow>& rows() const { return rows_; }
  const std::vector<std::string>& notes() const { return notes_; }
  /// Those of a CSV file that are not read.
  const std::vector<std::string_view>& other_columns() const { return other_columns_; }

  /// The distinct files that the rows name. CSV names none unless it has the column file.
  const std::vector<NamedFile>& files() const { return files_; }
  /// Whether it has the columns that our tables have had since release 0.1.0, which knew no tiff_rows.
  bool has_our_columns() const { return has_our_columns_; }
  /// Whether it is like those of `register`, which have shifts and a status or dz, but no references.
  bool holds_drift() const { return holds_drift_; }
  bool has_dz() const { return has_dz_; }
  bool has_tiff_rows() const { return has_tiff_rows_; }
  /// Whether it is several tables joined, which name no files and have images in common.
  bool joins_overlapping_tables() const { return joins_overlapping_tables_; }

  /// Keeps one row of each image. Returns, for each row that there was, where its image's is now.
  std::vector<std::size_t> keep_best_rows();

  [[noreturn]] void fail(const PoseRow& row, const std::string& cause) const;

 private:
  void open_text(const InputFile& file);
  void read_list(std::optional<double> pixel_size);
  void read_csv();

  std::shared_ptr<const ImageList> list_;
  std::shared_ptr<const TextFile> text_;
  std::vector<PoseRow> rows_;
  std::vector<NamedFile> files_;
  std::vector<std::string> notes_;
  std::vector<std::string_view> other_columns_;
  bool has_our_columns_ = false;
  bool holds_drift_ = false;
  bool has_dz_ = false;
  bool has_tiff_rows_ = false;
  bool joins_overlapping_tables_ = false;
};

}  // namespace imgcache::detail
