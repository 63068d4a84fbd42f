#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "io/file/output_file.hpp"
#include "tables/named_files.hpp"

namespace imgcache::detail {

/// That of the file, for a dataset too.
std::string table_extension(const std::string& path);

/// Throws for such a name as "a.xlsx", under which CSV would mislead whatever opens it.
void refuse_other_table_formats(const std::string& path);

/// How a table should name a micrograph, such as 3@a.mrcs, whose name holds in the working folder.
std::string micrograph_for_table(std::string name, const ListedPaths& table);

/// Writes a table with a row for each image: JSON for .json, with tabs for .tsv, and otherwise CSV. The
/// image's number comes first. The columns that name its file come last, but for those of several axes, or
/// those that say where a box was cut, and any `last_column`.
class ImageTable {
 public:
  /// Numbers as text, or empty where there is none. Only the column status holds words.
  using Cells = std::vector<std::string>;

  /// `columns` are parted by commas. Without `files`, the table names none.
  ImageTable(TextOutput& file, std::string_view columns, const std::vector<NamedFile>& files,
             std::vector<Axis> axes = {}, Cells of_boxes = {}, std::string_view last_column = {});
  /// About the images of this stack, which must outlive it.
  ImageTable(TextOutput& file, std::string_view columns, const Reader& stack, const std::string& stack_path,
             const OpenOptions& options, std::string_view last_column = {});

  /// The row of the image at this position in the stack. The cell of `last_column` follows the others.
  void add(std::int64_t position, const Cells& cells);
  /// The row of image number `index` of `files[file]`.
  void add(std::int64_t image, const Cells& cells, std::size_t file, std::int64_t index);

  /// Writes the rest. The file is the caller's to commit.
  void finish();

 private:
  /// As the format spells it, with what comes before it.
  std::string spell(std::string_view column, const std::string& cell, bool is_text = false) const;

  /// The cells of `box_columns_`, for the pose or the shift among a row's own.
  std::string spell_box(std::int64_t position, const Cells& cells);

  TextOutput* file_;
  bool json_;
  char separator_;
  Cells columns_;
  std::string last_column_;
  std::vector<Axis> axes_;
  const Reader* stack_ = nullptr;
  std::vector<std::pair<std::string, std::string>> files_;  ///< what stands before and after the index
  Cells box_columns_;
  std::map<std::string, std::string> micrographs_;  ///< their cells, by their names
  bool empty_ = true;
};

}  // namespace imgcache::detail
