#pragma once

#include <imgcache/io/file_info.hpp>
#include <imgcache/tables/table.hpp>
#include <memory>
#include <optional>
#include <string>

#include "io/file/output_file.hpp"
#include "io/file/text_file.hpp"

// Tables as compound datasets of HDF5, which have the columns of CSV.

namespace imgcache::detail {

struct DatasetTarget;

/// The table as CSV; nothing if the path names no dataset and is no HDF5 file. Throws FileError.
std::optional<TextFile> read_hdf5_table(const std::string& path);

/// Adds a table to "file.h5:/dataset" at its commit, under the rules for images. All failures are FileErrors.
class Hdf5TableOutput final : public TextOutput {
 public:
  /// Fails at once if the dataset could not be added now.
  Hdf5TableOutput(std::string path, const WriteOptions& options);
  ~Hdf5TableOutput() override;

  const std::string& path() const override { return path_; }
  /// Takes the table as CSV.
  void append(std::string_view bytes) override { csv_ += bytes; }

  /// Of what was appended.
  void commit();
  void commit(const Table& table);

 private:
  std::string path_;
  std::unique_ptr<const DatasetTarget> target_;
  OutputFile file_;
  bool replaces_ = false;
  std::string csv_;
};

}  // namespace imgcache::detail
