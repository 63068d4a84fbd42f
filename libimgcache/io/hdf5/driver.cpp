#include "io/hdf5/driver.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <limits>
#include <new>

#include "core/forks.hpp"
#include "io/file/parser_observer.hpp"

namespace imgcache::detail {
namespace {

struct DriverFile : H5FD_t {
  Hdf5Storage* storage = nullptr;
  haddr_t allocated = 0;
  haddr_t written = 0;
  OwningProcess process{};
};

DriverFile& own(H5FD_t* file) { return *static_cast<DriverFile*>(file); }
const DriverFile& own(const H5FD_t* file) { return *static_cast<const DriverFile*>(file); }

/// Keeps the first failure for later, and tells HDF5 that all went well.
template <class Work>
herr_t attempt(H5FD_t* file, Work work) noexcept {
  Hdf5Storage& storage = *own(file).storage;
  try {
    work(storage);
  } catch (...) {
    storage.keep_failure(std::current_exception());
  }
  return 0;
}

H5FD_t* open_file(const char* name, unsigned /*flags*/, hid_t access, haddr_t /*most*/) {
  const auto* given = static_cast<Hdf5Storage* const*>(H5Pget_driver_info(access));
  // HDF5 tries the same driver on an external link, without the storage.
  if (given == nullptr || (*given)->path() != name) return nullptr;
  Hdf5Storage* storage = *given;
  return new (std::nothrow) DriverFile{{}, storage, 0, static_cast<haddr_t>(storage->initial_size())};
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

herr_t read_bytes(H5FD_t* file, H5FD_mem_t kind, hid_t /*transfer*/, haddr_t at, std::size_t size, void* to) {
  return attempt(file, [&](Hdf5Storage& storage) {
    const auto offset = static_cast<std::int64_t>(at);
    const std::span bytes(static_cast<std::byte*>(to), size);
    kind == H5FD_MEM_DRAW ? storage.read_raw_data(offset, bytes) : storage.read_at(offset, bytes);
  });
}

herr_t write_bytes(H5FD_t* file, H5FD_mem_t /*kind*/, hid_t /*transfer*/, haddr_t at, std::size_t size,
                   const void* from) {
  own(file).written = std::max<haddr_t>(own(file).written, at + size);
  if (own(file).process.inherited()) return 0;  // HDF5 flushes every file when a process exits
  parser_observer.load()->hdf5_will_move(static_cast<double>(size));
  return attempt(file, [&](Hdf5Storage& storage) {
    storage.write_at(static_cast<std::int64_t>(at), {static_cast<const std::byte*>(from), size});
  });
}

herr_t truncate_file(H5FD_t* file, hid_t /*transfer*/, hbool_t closing) {
  if (!closing || own(file).process.inherited()) return 0;
  own(file).written = own(file).allocated;
  return attempt(
      file, [&](Hdf5Storage& storage) { storage.resize(static_cast<std::int64_t>(own(file).allocated)); });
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
  driver.fapl_size = sizeof(Hdf5Storage*);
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

Hdf5Id Hdf5Storage::access_properties() {
  if (!driver_.is_valid()) driver_ = register_driver();
  Hdf5Id access(H5Pcreate(H5P_FILE_ACCESS));
  const Hdf5Storage* storage = this;
  checked(H5Pset_driver(access, driver_, &storage));
  return access;
}

Hdf5Draft::Hdf5Draft(std::string path, Descriptor file)
    : Hdf5Storage(std::move(path)), file_(std::move(file)) {
  struct stat status {};
  if (::fstat(file_.get(), &status) != 0) throw_errno(this->path(), "cannot open");
  initial_size_ = final_size_ = status.st_size;
}

void Hdf5Draft::read_at(std::int64_t offset, std::span<std::byte> bytes) const {
  std::ranges::fill(bytes, std::byte{0});
  file_.read_at(offset, bytes, path());
  for (const Change& change : changes_) {
    const std::int64_t first = std::max(offset, change.offset);
    const std::int64_t end = std::min(offset + std::ssize(bytes), change.offset + std::ssize(change.bytes));
    if (first < end) std::copy_n(&change.bytes[first - change.offset], end - first, &bytes[first - offset]);
  }
}

void Hdf5Draft::write_at(std::int64_t offset, std::span<const std::byte> bytes) {
  changes_.push_back({offset, {bytes.begin(), bytes.end()}});
}

Hdf5Output::Hdf5Output(OutputFile& file, H5F_libver_t format) : Hdf5Storage(file.path()), file_(file) {
  run([&] {
    const Hdf5Id access = access_properties();
    checked(H5Pset_libver_bounds(access, format, H5F_LIBVER_V18));
    checked(H5Pset_meta_block_size(access, 4096));
    id_ = Hdf5Id(H5Fcreate(path().c_str(), H5F_ACC_TRUNC, timeless_properties(H5P_FILE_CREATE), access));
  });
}

void Hdf5Output::close() {
  run([&] { checked(H5Fclose(id_.release())); });
}

}  // namespace imgcache::detail
