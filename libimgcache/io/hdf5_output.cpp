#include "io/hdf5_output.hpp"

#include <algorithm>
#include <limits>
#include <new>

namespace imgcache::detail {
namespace {

using Target = Hdf5Output::Target;

struct DriverFile : H5FD_t {
  Target* target = nullptr;
  haddr_t allocated = 0;
  haddr_t written = 0;
};

DriverFile& own(H5FD_t* file) { return *static_cast<DriverFile*>(file); }
const DriverFile& own(const H5FD_t* file) { return *static_cast<const DriverFile*>(file); }

/// Keeps the first failure for later, and tells HDF5 that all went well.
template <class Work>
herr_t attempt(H5FD_t* file, Work work) noexcept {
  Target& target = *own(file).target;
  try {
    work(target.file);
  } catch (...) {
    if (!target.failure) target.failure = std::current_exception();
  }
  return 0;
}

H5FD_t* open_file(const char* /*name*/, unsigned /*flags*/, hid_t access, haddr_t /*most*/) {
  return new (std::nothrow) DriverFile{{}, *static_cast<Target* const*>(H5Pget_driver_info(access))};
}

herr_t close_file(H5FD_t* file) {
  delete &own(file);
  return 0;
}

herr_t query_features(const H5FD_t* /*file*/, unsigned long* features) {
  *features = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_ACCUMULATE_METADATA;
  return 0;
}

herr_t set_allocated(H5FD_t* file, H5FD_mem_t /*kind*/, haddr_t end) {
  own(file).allocated = end;
  return 0;
}

herr_t read_bytes(H5FD_t* file, H5FD_mem_t /*kind*/, hid_t /*transfer*/, haddr_t at, std::size_t size,
                  void* to) {
  return attempt(file, [&](OutputFile& output) {
    output.read_at(static_cast<std::int64_t>(at), {static_cast<std::byte*>(to), size});
  });
}

herr_t write_bytes(H5FD_t* file, H5FD_mem_t /*kind*/, hid_t /*transfer*/, haddr_t at, std::size_t size,
                   const void* from) {
  own(file).written = std::max<haddr_t>(own(file).written, at + size);
  return attempt(file, [&](OutputFile& output) {
    output.write_at(static_cast<std::int64_t>(at), {static_cast<const std::byte*>(from), size});
  });
}

herr_t truncate_file(H5FD_t* file, hid_t /*transfer*/, hbool_t closing) {
  if (!closing) return 0;
  own(file).written = own(file).allocated;
  return attempt(file,
                 [&](OutputFile& output) { output.resize(static_cast<std::int64_t>(own(file).allocated)); });
}

Hdf5Id register_driver() {
  H5FD_class_t driver{};
#ifdef H5FD_CLASS_VERSION
  driver.version = H5FD_CLASS_VERSION;
  driver.value = H5_VFD_RESERVED + 73;  // from the range for private use; it is not stored in the file
#endif
  driver.name = "imgcache";
  driver.maxaddr = std::numeric_limits<std::int64_t>::max();
  driver.fc_degree = H5F_CLOSE_WEAK;
  driver.fapl_size = sizeof(Target*);
  driver.open = open_file;
  driver.close = close_file;
  driver.query = query_features;
  driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) { return own(file).allocated; };
  driver.set_eoa = set_allocated;
  driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) { return own(file).written; };
  driver.read = read_bytes;
  driver.write = write_bytes;
  driver.truncate = truncate_file;
  const H5FD_mem_t free_lists[] = H5FD_FLMAP_DICHOTOMY;
  std::ranges::copy(free_lists, driver.fl_map);
  return Hdf5Id(H5FDregister(&driver));
}

}  // namespace

Hdf5Output::Hdf5Output(OutputFile& file, H5F_libver_t format) : target_{file} {
  run([&] {
    driver_ = register_driver();
    const Hdf5Id access(H5Pcreate(H5P_FILE_ACCESS));
    const Target* target = &target_;
    checked(H5Pset_driver(access, driver_, &target));
    checked(H5Pset_libver_bounds(access, format, H5F_LIBVER_V18));
    checked(H5Pset_meta_block_size(access, 4096));
    id_ = Hdf5Id(H5Fcreate(file.path().c_str(), H5F_ACC_TRUNC, timeless_properties(H5P_FILE_CREATE), access));
  });
}

void Hdf5Output::close() {
  run([&] { checked(H5Fclose(id_.release())); });
}

}  // namespace imgcache::detail
