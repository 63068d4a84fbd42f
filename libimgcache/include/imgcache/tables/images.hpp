#pragma once

#include <cstdint>
#include <imgcache/io/file_info.hpp>
#include <imgcache/tables/table.hpp>
#include <optional>
#include <string>
#include <vector>

// Between a table and the images that it is about. These throw as Table does, and any thread may call them.

namespace imgcache {

class Cache;

/// The image of each row, in the table's order, read when it is needed.
Stack open_stack(Cache& cache, const Table& table, const OpenOptions& options = {});

/// A table with a row for each image of these files, to which with_poses() can add results. Its columns are
/// image, file, index, tiff_rows and checksum.
Table list_images(const std::vector<std::string>& paths, const OpenOptions& options = {});

/// Which images a stack holds. For one that open_stack() gave, its arguments are enough.
struct ImageSource {
  std::vector<std::string> paths{};  ///< none for images that are from no file
  OpenOptions options{};
  std::optional<Table> table{};  ///< in place of `paths`
  /// Each image's Stack::index(). Default: all images of the files, in order.
  std::optional<std::vector<std::int64_t>> indices{};
  /// They were chosen from more, so a table may have rows for others too.
  bool is_part = false;
  /// Of the images as they are now. If they were resampled, the shifts of a table that names files are too.
  std::optional<Shape> shape{};
  std::optional<double> pixel_size{};
};

/// The images of a stack that have a row, in the table's order.
struct MatchedRows {
  std::vector<std::int64_t> positions;  ///< in the stack
  std::vector<std::int64_t> rows;       ///< of an image's several rows, that of the highest score
  std::vector<Alignment> poses;         ///< for the images as they are read
  std::vector<std::string> notes;
};

/// Finds the rows' images as the command does: by file and index, or else by the column image, or else in
/// order. A table that is about other images is refused, unless it is applied `by_position` to as many.
MatchedRows match_rows(const Table& table, const ImageSource& images, bool by_position = false);

}  // namespace imgcache
