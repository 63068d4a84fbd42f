#pragma once

#include <hdf5.h>

#include <cstdint>
#include <imgcache/core/error.hpp>
#include <string>
#include <utility>
#include <vector>

// Every HDF5 call, constants such as H5T_NATIVE_FLOAT included, is made inside with_hdf5().

namespace imgcache::detail {

/// Serialises HDF5, which may be built without thread safety, and keeps it from printing errors. May nest.
class Hdf5Lock {
 public:
  Hdf5Lock();
  /// For work on this file.
  explicit Hdf5Lock(const std::string& path);
  Hdf5Lock(const Hdf5Lock&) = delete;
  Hdf5Lock& operator=(const Hdf5Lock&) = delete;
  ~Hdf5Lock();

 private:
  std::string outer_path_;
  bool silenced_ = false;
  H5E_auto2_t host_handler_ = nullptr;
  void* host_data_ = nullptr;
};

/// A failure within an HDF5 file, which does not name that yet.
class Hdf5Error : public Error {
 public:
  Hdf5Error(const std::string& cause, std::error_code code) : Error(cause), code_(code) {}

  /// That of an Hdf5Error or a FileError.
  static std::error_code code_of(const Error& error);

 private:
  std::error_code code_;
};

/// Runs `work` under the lock, and adds the path to an error that lacks it.
template <class Work>
auto with_hdf5(const std::string& path, Work&& work) {
  const Hdf5Lock lock(path);
  try {
    return work();
  } catch (const FileError&) {
    throw;
  } catch (const Error& error) {
    throw FileError(path, error.what(), Hdf5Error::code_of(error));
  }
}

/// Why the HDF5 call that has just failed did so.
std::string hdf5_failure();
/// Throws an Error with the cause of the HDF5 call that has just failed.
[[noreturn]] void throw_hdf5_error();

template <class Result>
Result checked(Result result) {
  if (result < 0) throw_hdf5_error();
  return result;
}

/// Owns an HDF5 identifier of any kind. It may be destroyed without the lock.
class Hdf5Id {
 public:
  Hdf5Id() = default;
  /// Throws if the call that gave `id` failed.
  explicit Hdf5Id(hid_t id) : id_(checked(id)) {}
  Hdf5Id(Hdf5Id&& other) noexcept : id_(other.release()) {}
  Hdf5Id& operator=(Hdf5Id&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Hdf5Id();

  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor): it stands in C calls
  bool is_valid() const { return id_ >= 0; }
  hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

/// A dataspace with these lengths, slowest first; a scalar one if there are none.
Hdf5Id make_space(const std::vector<hsize_t>& lengths);
std::vector<hsize_t> lengths_of(hid_t space);

/// The elements in one step of the slowest axis.
hsize_t step_of(const std::vector<hsize_t>& lengths);
/// A dataspace in which `count` elements from `first` on are selected, in whole steps.
Hdf5Id select_steps(const std::vector<hsize_t>& lengths, std::int64_t first, std::size_t count);
/// The first and the last place on each axis.
std::pair<std::vector<hsize_t>, std::vector<hsize_t>> bounds_of(hid_t selection);

/// Tells the ParserObserver how much reading this selection may have to decompress.
void announce_read(hid_t dataset, hid_t selection);

/// A group, dataset or type.
Hdf5Id open_object(hid_t group, const std::string& name);
/// Such as "/group/images".
std::string name_of_object(hid_t object);
/// Tells it from the other objects of its file.
std::uint64_t address_of_object(hid_t object);

/// Creation properties of a class such as H5P_GROUP_CREATE, without time stamps, so output is repeatable.
Hdf5Id timeless_properties(hid_t property_class);

/// A dataset without a name, whose room is set aside but not written.
Hdf5Id create_contiguous(hid_t group, hid_t type, const std::vector<hsize_t>& lengths);

/// Fixes the size of a file's metadata cache. Left alone, it grows to take hundreds of megabytes.
void limit_metadata_cache(hid_t file, std::int64_t bytes);
/// It still grows where that pays, but not for thousands of objects that are each used once.
void start_with_small_metadata_cache(hid_t file);

}  // namespace imgcache::detail
