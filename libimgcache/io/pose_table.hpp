#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/format.hpp"
#include "io/image_list.hpp"

namespace imgcache::detail {

struct PoseRow {
  std::int64_t image = 0;  ///< its number as CSV gives it, or else its row in the list
  bool failed = false;     ///< a row of CSV without a result
  Assignment assignment;
  const char* place = nullptr;  ///< in the table's text
};

/// The poses in a CSV, STAR or LST file. Of several rows of a CSV file for one image, the best is kept.
class PoseTable {
 public:
  /// `pixel_size` holds for a STAR file that has none.
  PoseTable(const std::string& path, std::optional<double> pixel_size);

  const std::string& path() const { return text_->path(); }
  /// Null for CSV.
  const std::shared_ptr<const ImageList>& list() const { return list_; }
  const std::vector<PoseRow>& rows() const { return rows_; }
  const std::vector<std::string>& notes() const { return notes_; }
  /// Those of a CSV file that are not read.
  const std::vector<std::string_view>& other_columns() const { return other_columns_; }

  /// Where each row's image is in a stack: by its number for CSV, and otherwise by its file and its number
  /// there. Throws if one is absent.
  std::vector<std::int64_t> positions_in(const Reader& stack, const std::string& stack_path) const;

  [[noreturn]] void fail(const PoseRow& row, const std::string& cause) const;

 private:
  void read_csv();
  void keep_best_rows();

  std::shared_ptr<const ImageList> list_;
  std::shared_ptr<const TextFile> text_;
  std::vector<PoseRow> rows_;
  std::vector<std::string> notes_;
  std::vector<std::string_view> other_columns_;
};

}  // namespace imgcache::detail
