#pragma once

#include <functional>
#include <thread>

#include "io/format_test.hpp"
#include "io/hdf5/api.hpp"

// Makes HDF5 files without the library's writers.

namespace imgcache::test {

using detail::checked;
using detail::Hdf5Id;
using detail::make_space;
using Lengths = std::vector<hsize_t>;

inline Hdf5Id create_file(const std::string& path, hid_t creation = H5P_DEFAULT) {
  return Hdf5Id(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, H5P_DEFAULT));
}

/// Holds 0, 1, 2 and so on. With `chunk`, it is shuffled and deflated.
inline void add_ramp(hid_t file, const std::string& name, const Lengths& lengths,
                     hid_t type = H5T_NATIVE_FLOAT, const Lengths& chunk = {}) {
  const Hdf5Id link(H5Pcreate(H5P_LINK_CREATE));
  const Hdf5Id creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_create_intermediate_group(link, 1);
  if (!chunk.empty()) {
    H5Pset_chunk(creation, static_cast<int>(chunk.size()), chunk.data());
    H5Pset_shuffle(creation);
    H5Pset_deflate(creation, 1);
  }
  const Hdf5Id space = make_space(lengths);
  const Hdf5Id dataset(H5Dcreate2(file, name.c_str(), type, space, link, creation, H5P_DEFAULT));
  const auto values = ramp(H5Sget_simple_extent_npoints(space));
  checked(H5Dwrite(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
}

/// Spoils a byte in the middle of a dataset's chunk.
inline void damage_chunk(const std::string& path, const char* name, hsize_t chunk) {
  haddr_t address = 0;
  hsize_t size = 0;
  {
    const Hdf5Id file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
    const Hdf5Id dataset(H5Dopen2(file, name, H5P_DEFAULT));
    checked(
        H5Dget_chunk_info(dataset, Hdf5Id(H5Dget_space(dataset)), chunk, nullptr, nullptr, &address, &size));
  }
  std::string bytes = bytes_of(path);
  bytes[address + size / 2] ^= 0x55;
  save(path, bytes);
}

/// Four threads take turns at runs of `run` images, as the cache's do.
inline std::vector<float> read_in_parallel(const Reader& reader, std::int64_t run) {
  const FileInfo& info = reader.info();
  std::vector<float> pixels(info.count * info.shape.size(), -777);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      for (std::int64_t first = thread * run; first < info.count; first += 4 * run)
        reader.read(first, std::min(run, info.count - first), &pixels[first * info.shape.size()]);
    });
  }
  threads.clear();
  return pixels;
}

}  // namespace imgcache::test
