#pragma once

#include <string>
#include <vector>

namespace imgcache::jobs {

/// Where a file or a dataset is, whatever its spelling: the file's real path, then the groups and the name.
/// An HDF5 file's name alone stands for its default dataset.
using Place = std::vector<std::string>;
Place place_of(const std::string& path);

/// Whether one is the other, or a group above it.
bool overlap(const Place& a, const Place& b);

}  // namespace imgcache::jobs
