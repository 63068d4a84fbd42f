#pragma once

#include <exception>
#include <functional>
#include <imgcache/io/file_info.hpp>
#include <memory>

#include "io/file/file_name.hpp"
#include "io/file/file_stamp.hpp"
#include "io/file/output_file.hpp"
#include "io/provenance.hpp"

// Adding datasets to a file, which may exist. HDF5 works on a draft in memory, and never writes to the file.

namespace imgcache::detail {

class Hdf5Id;

struct DatasetTarget {
  FileName name;
  bool named;  ///< by the caller; if not, a file that is not HDF5 is replaced
  WriteOptions options;
  std::filesystem::path file;  ///< see OutputFile::target()
  /// There was one of that name before the work. A named one that has appeared since is another job's, and
  /// is kept.
  bool replaces = false;
};

/// Throws if the dataset could not be added now. `file` is an output of that file's name.
DatasetTarget check_addition(const FileName& name, const WriteOptions& options, const OutputFile& file);

/// A contiguous dataset that is complete, and waits to be added.
struct StagedDataset {
  DatasetTarget target;
  /// Creates it without a name or values, in the file of an HDF5 group. Called under the lock.
  std::function<Hdf5Id(std::int64_t group)> create;
  std::int64_t bytes = 0;
  /// Its values are in memory, or else at `offset` in `file`.
  std::vector<std::byte> values{};
  std::shared_ptr<OutputFile> file{};
  std::int64_t offset = 0;
  /// The file is its own, and that offset is from write_structure(), so the file can take the name.
  bool owns_file = false;
  std::optional<FileInfo> images{};  ///< their count, shape and pixel size, unless it is a table
  Provenance provenance{.command = target.options.producer};
  /// Whether what it replaces may have become an input since check_addition().
  bool minds_readers = true;

  void write_values(const Descriptor& to, std::int64_t at) const;
};

/// Takes a dataset at its commit, in place of add_dataset().
using DatasetSink = std::function<void(StagedDataset)>;

/// Writes all of a file of just these datasets but their values, and returns where those start.
std::vector<std::int64_t> write_structure(std::span<const StagedDataset> datasets, OutputFile& file);

/// Called once a file has its new datasets, before another job may add to it. A new file has no `before`.
using AdditionWatcher = std::function<void(const std::optional<FileState>& before, const FileState& after)>;

/// Adds datasets of one file in one step. Returns, for each, the FileError by which it alone was refused, or
/// null. A failure of the whole is thrown.
std::vector<std::exception_ptr> add_datasets(std::span<const StagedDataset> datasets,
                                             const AdditionWatcher& watch = {});
/// Throws any failure.
void add_dataset(const StagedDataset& dataset);

}  // namespace imgcache::detail
