#pragma once

#include <hdf5.h>

#include <imgcache/core/error.hpp>

// For the files and the peers that the benchmark makes with HDF5 itself, while no stack of HDF5 is open.

namespace imgcache::app {

template <class Result>
Result checked(Result result) {
  if (result < 0) throw Error("a call of HDF5 failed on the benchmark's own file");
  return result;
}

class Hdf5Handle {
 public:
  explicit Hdf5Handle(hid_t id) : id_(checked(id)) {}
  Hdf5Handle(const Hdf5Handle&) = delete;
  Hdf5Handle& operator=(const Hdf5Handle&) = delete;
  ~Hdf5Handle() { H5Idec_ref(id_); }

  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor)

 private:
  hid_t id_;
};

}  // namespace imgcache::app
