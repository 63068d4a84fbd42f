#pragma once

#include "io/hdf5_driver.hpp"
#include "io/output_file.hpp"

namespace imgcache::detail {

/// A new HDF5 file inside an OutputFile. Every HDF5 call on it is made inside run().
class Hdf5Output final : public Hdf5Storage {
 public:
  /// Only what HDF5 writes is overwritten in `file`. `format` is the oldest version that must read it.
  Hdf5Output(OutputFile& file, H5F_libver_t format);
  ~Hdf5Output() override { id_ = Hdf5Id(); }  // closing still writes

  hid_t id() const { return id_; }

  /// Completes the file, whose objects must have been closed.
  void close();

  std::int64_t initial_size() const override { return 0; }
  void read_at(std::int64_t offset, std::span<std::byte> bytes) const override {
    file_.read_at(offset, bytes);
  }
  void write_at(std::int64_t offset, std::span<const std::byte> bytes) override {
    file_.write_at(offset, bytes);
  }
  void resize(std::int64_t bytes) override { file_.resize(bytes); }

 private:
  OutputFile& file_;
  Hdf5Id id_;
};

}  // namespace imgcache::detail
