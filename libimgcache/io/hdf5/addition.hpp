#pragma once

#include <functional>
#include <imgcache/io/file_info.hpp>

#include "io/file/file_name.hpp"
#include "io/file/output_file.hpp"
#include "io/hdf5/api.hpp"

// Adding a dataset to a file that exists. HDF5 works on a draft in memory, and never writes to the file.

namespace imgcache::detail {

struct DatasetTarget {
  FileName name;
  bool named;  ///< by the caller; if not, a file that is not HDF5 is replaced
  WriteOptions options;
};

/// A contiguous dataset whose pixels have been written.
struct StagedDataset {
  /// Creates it without a name or pixels, in the file of `group`. Called under the lock.
  std::function<Hdf5Id(hid_t group)> create;
  std::int64_t offset = 0;  ///< of the pixels in the staged file
  std::int64_t bytes = 0;
};

/// A dataset without a name, whose room is set aside but not written. Needs the lock.
Hdf5Id create_contiguous(hid_t group, hid_t type, const std::vector<hsize_t>& lengths);

/// Writes all of a file of just this dataset but its values, and returns where those start.
std::int64_t write_structure(const DatasetTarget& target, OutputFile& staged,
                             const std::function<Hdf5Id(hid_t group)>& create);

/// Throws if add_dataset() would refuse now. Returns whether there is a dataset of that name.
bool check_addition(const DatasetTarget& target, const OutputFile& staged, const StagedDataset& dataset);

/// `staged` is a whole HDF5 file of just this dataset, and takes the name if there is no file to add to.
/// `replaces` is from check_addition(): a named dataset that has appeared since then is another job's, and is
/// kept.
void add_dataset(const DatasetTarget& target, OutputFile& staged, const StagedDataset& dataset,
                 bool replaces);

}  // namespace imgcache::detail
