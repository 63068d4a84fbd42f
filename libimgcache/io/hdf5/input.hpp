#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/file/input_file.hpp"
#include "io/hdf5/api.hpp"
#include "io/hdf5/dataset_in_use.hpp"
#include "io/hdf5/deflated_dataset.hpp"
#include "io/hdf5/driver.hpp"
#include "io/pixel_type.hpp"

namespace imgcache::detail {

class Hdf5Links;
class Hdf5RawFiles;
class VirtualDataset;

/// That of a stack of volumes.
constexpr std::size_t highest_dataset_rank = 4;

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

 private:
  void open();

  std::unique_ptr<InputFile> file_;
  std::string absolute_path_;
  std::unique_ptr<Hdf5Draft> fresh_view_;
  Hdf5Id id_;
  hsize_t user_block_ = 0;
};

/// Integers, reals, enumerations such as h5py's bool, and bit fields such as PyTables'.
bool holds_numbers(hid_t type);
bool is_numeric(hid_t dataset);
/// "float32", "bool", "string".
std::string name_of_type(hid_t type);

/// A numeric dataset as a source of floats.
class Hdf5Pixels {
 public:
  /// Throws if a filter or a file is missing. Needs the lock. `input` and `links` must outlive this.
  Hdf5Pixels(const Hdf5Input& input, Hdf5Id dataset, Hdf5Links& links);
  Hdf5Pixels(Hdf5Pixels&&) noexcept;
  ~Hdf5Pixels();

  hid_t id() const { return dataset_; }
  const std::vector<hsize_t>& lengths() const { return lengths_; }
  PixelType type() const { return type_; }
  /// Where the pixels lie in the file, if they lie there plainly and in one piece.
  std::optional<std::int64_t> offset() const { return offset_; }
  /// Where they lie, if in a few deflated chunks; otherwise no runs. Needs the lock.
  ChunkRuns chunk_runs() const;
  /// The share of the pixels that were written, or 1 where the file's size gives no cause to count them. The
  /// others read as the fill value. Needs the lock.
  double stored_share() const;
  /// Throws if that is next to nothing of a large dataset, and otherwise returns it.
  double check_stored_share() const;

  /// Fills `pixels` from pixel `first` on, in whole steps of the slowest axis. Call it without the lock.
  void read(std::int64_t first, std::span<float> pixels) const;
  /// Fills `pixels` with those that are selected. Needs the lock.
  void read_selection(hid_t wanted, std::span<float> pixels) const;

 private:
  double claimed_bytes() const;
  void open_other_storage(Hdf5Links& links);
  void read_raw(std::int64_t first, std::span<float> pixels) const;
  void read_through_library(std::int64_t first, std::size_t count, hid_t memory_type, void* to) const;

  const Hdf5Input& input_;
  Hdf5Id dataset_;
  Hdf5Id stored_type_;
  std::vector<hsize_t> lengths_;
  PixelType type_;
  bool decodable_ = false;  // by decode(); HDF5 converts the exotic types
  std::optional<std::int64_t> offset_;
  std::unique_ptr<DeflatedDataset> deflated_;
  std::unique_ptr<Hdf5RawFiles> raw_;
  std::unique_ptr<VirtualDataset> virtual_;
};

}  // namespace imgcache::detail
