#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/deflated_dataset.hpp"
#include "io/hdf5_api.hpp"
#include "io/input_file.hpp"
#include "io/pixel_type.hpp"

namespace imgcache::detail {

/// A file that is open both in HDF5 and directly, for reads that need no lock.
class Hdf5Input {
 public:
  explicit Hdf5Input(std::unique_ptr<InputFile> file);

  const std::string& path() const { return file_->path(); }
  const InputFile& file() const { return *file_; }
  hid_t id() const { return id_; }
  bool has_user_block() const { return has_user_block_; }

 private:
  std::unique_ptr<InputFile> file_;
  Hdf5Id id_;
  bool has_user_block_ = false;
};

bool is_numeric(hid_t dataset);

/// A numeric dataset as a source of floats.
class Hdf5Pixels {
 public:
  /// Needs the lock. `input` must outlive this.
  Hdf5Pixels(const Hdf5Input& input, Hdf5Id dataset);

  hid_t id() const { return dataset_; }
  const std::vector<hsize_t>& lengths() const { return lengths_; }
  PixelType type() const { return type_; }
  /// Where the pixels lie in the file, if they lie there plainly and in one piece.
  std::optional<std::int64_t> offset() const { return offset_; }
  /// Where they lie, if in a few deflated chunks; otherwise no runs. Needs the lock.
  ChunkRuns chunk_runs() const;

  /// Fills `pixels` from pixel `first` on, in whole steps of the slowest axis. Call it without the lock.
  void read(std::int64_t first, std::span<float> pixels) const;

 private:
  void read_through_library(std::int64_t first, std::size_t count, hid_t memory_type, void* to) const;

  const Hdf5Input& input_;
  Hdf5Id dataset_;
  Hdf5Id stored_type_;
  std::vector<hsize_t> lengths_;
  PixelType type_;
  bool decodable_ = false;  // by decode(); HDF5 converts the exotic types
  std::optional<std::int64_t> offset_;
  std::unique_ptr<DeflatedDataset> deflated_;
};

}  // namespace imgcache::detail
