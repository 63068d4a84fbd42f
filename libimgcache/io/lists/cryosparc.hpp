#pragma once

#include "io/lists/image_list.hpp"

namespace imgcache::detail {

/// A .cs file's particles as the text of a STAR file, with what its passthrough file adds to them.
std::pair<TextFile, Conversion> read_cryosparc(const InputFile& file);

}  // namespace imgcache::detail
