#pragma once

#include <imgcache/io/file_info.hpp>
#include <vector>

#include "support/flags.hpp"

namespace imgcache::app {

/// How ambiguous files of images are read.
std::vector<Flag> reading_flags(OpenOptions& options);
/// How images are written.
std::vector<Flag> writing_flags(WriteOptions& options);
/// It holds for inputs and outputs alike.
Flag tiff_rows_flag(OpenOptions& open, WriteOptions& write);

}  // namespace imgcache::app
