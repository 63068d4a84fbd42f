#pragma once

#include <imgcache/io/file_info.hpp>
#include <imgcache/tables/table.hpp>
#include <optional>
#include <string>

#include "io/file/output_file.hpp"
#include "io/file/text_file.hpp"
#include "io/hdf5/addition.hpp"

// Tables as compound datasets of HDF5, which have the columns of CSV.

namespace imgcache::detail {

/// The table as CSV; nothing if the path names no dataset and is no HDF5 file. Throws FileError.
std::optional<TextFile> read_hdf5_table(const std::string& path);

/// A table for "file.h5:/dataset", which is added under the rules for images. All failures are FileErrors.
class Hdf5TableOutput final : public TextOutput {
 public:
  /// Fails at once if the dataset could not be added now.
  Hdf5TableOutput(std::string path, const WriteOptions& options);

  const std::string& path() const override { return path_; }
  /// Takes the table as CSV.
  void append(std::string_view bytes) override { csv_ += bytes; }

  /// Of what was appended.
  StagedDataset stage();
  StagedDataset stage(const Table& table) const;

 private:
  std::string path_;
  DatasetTarget target_;
  std::string csv_;
};

}  // namespace imgcache::detail
