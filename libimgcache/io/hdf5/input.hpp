#pragma once

#include <memory>
#include <string>

#include "io/file/input_file.hpp"
#include "io/hdf5/api.hpp"
#include "io/hdf5/chunk_finder.hpp"
#include "io/hdf5/dataset_in_use.hpp"
#include "io/hdf5/driver.hpp"

namespace imgcache::detail {

/// A file that is open both in HDF5 and directly, for reads that need no lock.
class Hdf5Input {
 public:
  explicit Hdf5Input(std::unique_ptr<InputFile> file);

  const std::string& path() const { return file_->path(); }
  const std::string& absolute_path() const { return absolute_path_; }
  const InputFile& file() const { return *file_; }
  hid_t id() const { return id_; }
  /// The bytes before HDF5's own.
  hsize_t user_block() const { return user_block_; }
  /// Needs the lock.
  ChunkFinder& chunk_finder() const;

 private:
  void open();

  std::unique_ptr<InputFile> file_;
  std::string absolute_path_;
  std::unique_ptr<Hdf5Draft> fresh_view_;
  Hdf5Id id_;
  hsize_t user_block_ = 0;
  mutable std::unique_ptr<ChunkFinder> chunk_finder_;
};

}  // namespace imgcache::detail
