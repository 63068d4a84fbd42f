#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tables/pose_table.hpp"

namespace imgcache::detail {

/// Where a table's rows are in a stack.
struct RowPositions {
  struct Place {
    std::optional<std::int64_t> position;  ///< nothing for a row whose file is skipped
    bool other_row_order = false;          ///< the row is about a TIFF file that is now read the other way
  };

  std::vector<Place> places;  ///< one for each row
  std::optional<std::string> note;
  std::int64_t ny = 0;

  /// A row's, for the stack as it is read.
  Assignment assignment(const PoseTable& table, std::size_t row) const;
};

/// Finds each row's image by its file and its number there. A table that names no files goes by the column
/// image, as does any with `by_position`. `options` are those of the stack. Throws FileError if the table is
/// not about this stack.
RowPositions find_rows(const PoseTable& table, const Reader& stack, const std::string& stack_path,
                       const OpenOptions& options = {}, bool by_position = false);

/// The second half of find_rows(), for rows whose positions are known: which are about the other order of
/// TIFF rows. Throws FileError if only the user can tell.
RowPositions order_rows(const PoseTable& table, const Reader& stack, const std::string& stack_path,
                        const OpenOptions& options, bool by_position,
                        const std::vector<std::optional<std::int64_t>>& positions);

}  // namespace imgcache::detail
