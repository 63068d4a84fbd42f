#pragma once

#include <exception>

#include "io/hdf5_api.hpp"
#include "io/output_file.hpp"

namespace imgcache::detail {

/// A new HDF5 file inside an OutputFile, written through a driver of our own. HDF5's drivers cannot open a
/// file without a name, and HDF5 crashes at exit once a full disk has kept it from closing a file. So our
/// driver hides a failed write from HDF5, and run() reports it.
class Hdf5Output {
 public:
  /// What the driver works on.
  struct Target {
    OutputFile& file;
    std::exception_ptr failure;
  };

  /// Only what HDF5 writes is overwritten in `file`. `format` is the oldest version that must read it.
  Hdf5Output(OutputFile& file, H5F_libver_t format);
  Hdf5Output(const Hdf5Output&) = delete;
  Hdf5Output& operator=(const Hdf5Output&) = delete;

  hid_t id() const { return id_; }

  /// As with_hdf5(), but a failed write is thrown in place of whatever followed from it.
  template <class Work>
  void run(Work&& work) {
    try {
      with_hdf5(target_.file.path(), work);
    } catch (const Error&) {
      if (!target_.failure) throw;
    }
    if (target_.failure) std::rethrow_exception(target_.failure);
  }

  /// Completes the file, whose objects must have been closed.
  void close();

 private:
  Target target_;
  Hdf5Id driver_;
  Hdf5Id id_;
};

}  // namespace imgcache::detail
