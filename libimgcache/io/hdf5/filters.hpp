#pragma once

#include "io/hdf5/api.hpp"

// The filters in a dataset's creation properties. Everything here needs the lock.

namespace imgcache::detail {

/// Throws, naming the filter, if HDF5 has no plugin for one.
void require_filters(hid_t creation);

/// The most bytes of pixels that one stored byte can stand for.
double best_compression(hid_t creation);

}  // namespace imgcache::detail
