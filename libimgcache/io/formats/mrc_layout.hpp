#pragma once

#include <array>
#include <cstdint>
#include <imgcache/core/header.hpp>
#include <imgcache/io/file_info.hpp>

#include "io/file/input_file.hpp"
#include "io/pixel_type.hpp"
#include "io/truncated_stack.hpp"

namespace imgcache::detail {

/// What an MRC header means, once its writer's habits are allowed for.
struct MrcLayout {
  FileInfo info;
  Header header;  ///< of every image
  PixelType type;
  bool four_bit = false;
  std::int64_t data_offset = 0;
  std::int64_t row_bytes = 0;
  /// Columns, rows and sections of a block, which is one volume of a stack of volumes, or else the file.
  std::array<std::int64_t, 3> block{};
  /// The image's axis (x = 0) along which the columns, the rows and the sections run.
  std::array<int, 3> axes = {0, 1, 2};
  MissingEnd end;  ///< its parts are the stored sections
};

/// Throws FileError unless the file is MRC and holds all of its pixels, or with `skip_bad` some.
MrcLayout read_mrc_layout(const InputFile& file, const OpenOptions& options, bool counted);

}  // namespace imgcache::detail
