#pragma once

#include "io/hdf5_api.hpp"
#include "io/mark.hpp"

namespace imgcache::detail {

/// Of a file in any format, or of "file.h5:/dataset". Nothing if there is none, or if it cannot be read.
std::optional<Mark> read_mark(const std::string& path);

/// Needs the lock.
std::optional<Mark> mark_of_object(hid_t object);

}  // namespace imgcache::detail
