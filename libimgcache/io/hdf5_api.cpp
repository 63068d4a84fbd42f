#include "io/hdf5_api.hpp"

#include <algorithm>
#include <mutex>
#include <string_view>

namespace imgcache::detail {
namespace {

std::recursive_mutex hdf5_mutex;
int lock_depth = 0;

/// Keeps the innermost entry, except that a missing filter says more than the search for its plugin.
herr_t keep_cause(unsigned depth, const H5E_error2_t* entry, void* cause) noexcept {
  const std::string_view text = entry->desc != nullptr ? entry->desc : "";
  if (depth == 0 || text.starts_with("required filter")) *static_cast<std::string*>(cause) = text;
  return 0;
}

}  // namespace

Hdf5Lock::Hdf5Lock() {
  hdf5_mutex.lock();
  if (lock_depth++ > 0) return;
  silenced_ = H5Eget_auto2(H5E_DEFAULT, &host_handler_, &host_data_) >= 0;
  if (silenced_) H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Hdf5Lock::~Hdf5Lock() {
  if (silenced_) {
    H5Eclear2(H5E_DEFAULT);
    H5Eset_auto2(H5E_DEFAULT, host_handler_, host_data_);
  }
  --lock_depth;
  hdf5_mutex.unlock();
}

void throw_hdf5_error() {
  std::string cause = "unknown error";
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_cause, &cause);
  if (cause.starts_with("truncated file")) throw Error("is truncated");
  std::ranges::replace(cause, '\n', ' ');
  throw Error("HDF5 failed: " + cause);
}

Hdf5Id::~Hdf5Id() {
  if (id_ < 0) return;
  const Hdf5Lock lock;
  H5Idec_ref(id_);
}

Hdf5Id make_space(const std::vector<hsize_t>& lengths) {
  if (lengths.empty()) return Hdf5Id(H5Screate(H5S_SCALAR));
  return Hdf5Id(H5Screate_simple(static_cast<int>(lengths.size()), lengths.data(), nullptr));
}

std::vector<hsize_t> lengths_of(hid_t space) {
  std::vector<hsize_t> lengths(checked(H5Sget_simple_extent_ndims(space)));
  checked(H5Sget_simple_extent_dims(space, lengths.data(), nullptr));
  return lengths;
}

std::string name_of_object(hid_t object) {
  std::string name(checked(H5Iget_name(object, nullptr, 0)), '\0');
  checked(H5Iget_name(object, name.data(), name.size() + 1));
  return name;
}

Hdf5Id timeless_properties(hid_t property_class) {
  Hdf5Id properties(H5Pcreate(property_class));
  checked(H5Pset_obj_track_times(properties, false));
  return properties;
}

void limit_metadata_cache(hid_t file, std::int64_t bytes) {
  constexpr std::int64_t most_allowed = std::int64_t{128} << 20;
  H5AC_cache_config_t config{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  checked(H5Fget_mdc_config(file, &config));
  config.set_initial_size = true;
  config.initial_size = config.min_size = config.max_size = std::min(bytes, most_allowed);
  checked(H5Fset_mdc_config(file, &config));
}

}  // namespace imgcache::detail
