#pragma once

#include <imgcache/tables/images.hpp>

#include "tables/row_positions.hpp"
#include "tables/table_state.hpp"

// A Table as the command's parsers and readers see it, so that both follow the same rules.

namespace imgcache::detail {

/// Whether a table of CSV has the columns of poses or of peaks.
bool has_pose_columns(const Table& table);

/// Every row's image and pose. `pixel_size` is as for PoseTable. The table must have rows.
std::unique_ptr<PoseTable> parse_poses(const Table& table, std::optional<double> pixel_size = std::nullopt);
/// The same where only the images matter.
std::unique_ptr<PoseTable> parse_names(const Table& table);

/// What a row says, in public terms. `assignment` is the row's, perhaps restated.
Alignment to_alignment(const Table& table, const PoseRow& row, const Assignment& assignment);

/// The files that a table names, opened as one stack.
struct TableImages {
  std::shared_ptr<const Reader> reader;
  std::string name;  ///< for messages
  OpenOptions options;
  std::vector<std::string> paths;       ///< none for STAR and LST, which are stacks themselves
  std::vector<std::int64_t> positions;  ///< of each row's image
};

TableImages open_images(const Table& table, const OpenOptions& options = {});

}  // namespace imgcache::detail
