#pragma once

#include <array>
#include <cstdint>
#include <imgcache/core/header.hpp>
#include <imgcache/io/file_info.hpp>

#include "io/array/labels.hpp"
#include "io/file/input_file.hpp"
#include "io/truncated_stack.hpp"

namespace imgcache::detail {

/// What an MRC header means, once its writer's habits are allowed for.
struct MrcLayout {
  FileInfo info;
  Header header;  ///< the origin
  NumberType type;
  bool four_bit = false;
  std::int64_t data_offset = 0;
  std::int64_t row_bytes = 0;
  /// Volumes if there are several, sections unless there is just one, rows and columns.
  Lengths lengths;
  ArrayLabels labels;
  MissingEnd end;  ///< its parts are the stored sections
};

/// Throws FileError unless the file is MRC and holds all of its pixels, or with `skip_bad` some.
MrcLayout read_mrc_layout(const InputFile& file, const OpenOptions& options, bool counted);

}  // namespace imgcache::detail
