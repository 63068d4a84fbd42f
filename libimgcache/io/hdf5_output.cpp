#include "io/hdf5_output.hpp"

namespace imgcache::detail {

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
