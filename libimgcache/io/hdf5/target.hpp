#pragma once

#include "io/file/descriptor.hpp"
#include "io/file/output_file.hpp"
#include "io/hdf5/api.hpp"

// The HDF5 file that an output finds under its name.

namespace imgcache::detail {

/// Opens it with these flags, and keeps HDF5's writers out. `path` is for errors.
Descriptor open_hdf5_target(const std::string& path, const std::filesystem::path& target, int flags);

/// Whether a file has anything besides this object and the bare groups above it. Needs the lock.
bool holds_more_than(hid_t file, const std::string& object);
/// The same for the file that the output would replace. False unless that is sound HDF5.
bool holds_more_than(const OutputFile& output, const std::string& object);

}  // namespace imgcache::detail
