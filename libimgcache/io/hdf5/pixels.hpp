#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/hdf5/chunked_dataset.hpp"
#include "io/hdf5/input.hpp"

namespace imgcache::detail {

class Hdf5Links;
class Hdf5RawFiles;
class VirtualDataset;

/// Integers, reals, enumerations such as h5py's bool, and bit fields such as PyTables'.
bool holds_numbers(hid_t type);
bool is_numeric(hid_t dataset);
/// "float32", "bool", "string".
std::string name_of_type(hid_t type);

/// In this machine's byte order.
Hdf5Id hdf5_type(PixelType type);

/// A copy of the dataspace in which the part is selected.
Hdf5Id select_part(hid_t space, const ArrayPart& part);

/// A numeric dataset as a source of pixels.
class Hdf5Pixels {
 public:
  /// Throws if a filter or a file is missing. Needs the lock. `input` and `links` must outlive this.
  Hdf5Pixels(const Hdf5Input& input, Hdf5Id dataset, Hdf5Links& links);
  Hdf5Pixels(Hdf5Pixels&&) noexcept;
  ~Hdf5Pixels();

  hid_t id() const { return dataset_; }
  const Lengths& lengths() const { return lengths_; }
  NumberType type() const { return type_; }
  /// See ArraySource::type() and block().
  PixelType kept_type() const;
  Lengths block() const;
  /// Where the pixels lie in the file, if they lie there plainly and in one piece.
  std::optional<std::int64_t> offset() const { return offset_; }
  bool is_virtual() const { return virtual_ != nullptr; }
  /// Null unless we read its chunks ourselves.
  const ChunkedDataset* chunked() const { return chunked_.get(); }
  /// Where they lie, if in a few deflated chunks; otherwise no runs. Needs the lock.
  ChunkRuns chunk_runs() const;
  /// The share of the pixels that were written, or 1 where the file's size gives no cause to count them. The
  /// others read as the fill value. Needs the lock.
  double stored_share() const;
  /// Throws if that is next to nothing of a large dataset, and otherwise returns it.
  double check_stored_share() const;

  /// Call it without the lock.
  void read(const ArrayPart& part) const;
  /// Fills `pixels` with those that are selected. Needs the lock.
  void read_selection(hid_t wanted, std::span<float> pixels) const;

 private:
  double claimed_bytes() const;
  void open_other_storage(Hdf5Links& links);
  /// As if the raw files held floats.
  void read_raw_floats(std::int64_t offset, std::span<std::byte> floats) const;
  void read_through_library(const ArrayPart& part) const;

  const Hdf5Input& input_;
  Hdf5Id dataset_;
  Hdf5Id stored_type_;
  Lengths lengths_;
  Lengths chunk_;  ///< empty if it has no chunks
  NumberType type_;
  bool decodable_ = false;  // by decode(); HDF5 converts the exotic types
  std::optional<std::int64_t> offset_;
  std::unique_ptr<ChunkedDataset> chunked_;
  std::unique_ptr<Hdf5RawFiles> raw_;
  std::unique_ptr<VirtualDataset> virtual_;
};

}  // namespace imgcache::detail
