#include "io/hdf5/api.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <imgcache/core/bytes.hpp>
#include <mutex>
#include <numeric>
#include <string_view>

#include "core/forks.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/parser_observer.hpp"

namespace imgcache::detail {
namespace {

struct Hdf5Turn {
  ProcessMutex mutex;
  int depth = 0;
  std::string path;  ///< of the innermost lock that has one
};

Hdf5Turn& hdf5_turn() {
  static auto* turn = new Hdf5Turn;  // never destroyed, because a static stack may close later
  return *turn;
}

/// Words the innermost entry, except that a missing filter says more than the search for its plugin. HDF5 has
/// no code for that, nor for a file that is too new or is being written, so those are reworded by their text.
herr_t keep_cause(unsigned depth, const H5E_error2_t* entry, void* to) noexcept {
  const std::string_view text = entry->desc != nullptr ? entry->desc : "";
  if (depth > 0 && !text.starts_with("required filter")) return 0;
  std::string& cause = *static_cast<std::string*>(to);
  if (entry->min_num == H5E_TRUNCATED) {
    cause = "is truncated";
  } else if (text.starts_with("file is already open for write")) {
    cause = "is open for writing in another program, or was left so by one that crashed (see h5clear)";
  } else if (text.starts_with("bad version number for layout")) {
    cause = "is damaged, or needs a later HDF5 than the " H5_PACKAGE_VERSION
            " of this build; build with conda's, or write it without libver='latest'";
  } else {
    cause = "HDF5 failed: " + std::string(text);
  }
  return 0;
}

}  // namespace

Hdf5Lock::Hdf5Lock() {
  hdf5_turn().mutex.lock();
  parser_observer.load()->hdf5_advances();
  if (hdf5_turn().depth++ > 0) return;
  errno = 0;
  silenced_ = H5Eget_auto2(H5E_DEFAULT, &host_handler_, &host_data_) >= 0;
  if (silenced_) H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  // A damaged file can make HDF5 leak, of which it would complain at exit. This runs just before it does.
  [[maybe_unused]] static const int at_exit =
      std::atexit([] { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); });
}

Hdf5Lock::Hdf5Lock(const std::string& path) : Hdf5Lock() {
  outer_path_ = std::exchange(hdf5_turn().path, path);
  parser_observer.load()->parses(path);
}

Hdf5Lock::~Hdf5Lock() {
  Hdf5Turn& turn = hdf5_turn();
  if (!outer_path_.empty()) parser_observer.load()->parses(turn.path = std::move(outer_path_));
  if (silenced_) {
    H5Eclear2(H5E_DEFAULT);
    H5Eset_auto2(H5E_DEFAULT, host_handler_, host_data_);
  }
  if (--turn.depth == 0) {
    turn.path.clear();
    parser_observer.load()->hdf5_rests();
  }
  turn.mutex.unlock();
}

std::string hdf5_failure() {
  std::string cause = "HDF5 failed: unknown error";
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_cause, &cause);
  std::ranges::replace(cause, '\n', ' ');
  return cause;
}

void throw_hdf5_error() {
  // HDF5 tries calls that may fail, so any other errno need not be the cause.
  const int code = is_shortage(errno) ? errno : 0;
  throw Hdf5Error(hdf5_failure(), {code, std::generic_category()});
}

std::error_code Hdf5Error::code_of(const Error& error) {
  if (const auto* of_file = dynamic_cast<const FileError*>(&error)) return of_file->code();
  const auto* own = dynamic_cast<const Hdf5Error*>(&error);
  return own != nullptr ? own->code_ : std::error_code();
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

hsize_t step_of(const std::vector<hsize_t>& lengths) {
  return std::accumulate(lengths.begin() + 1, lengths.end(), hsize_t{1}, std::multiplies());
}

Hdf5Id select_steps(const std::vector<hsize_t>& lengths, std::int64_t first, std::size_t count) {
  std::vector<hsize_t> start(lengths.size());
  std::vector<hsize_t> extent = lengths;
  start[0] = first / step_of(lengths);
  extent[0] = count / step_of(lengths);
  Hdf5Id selection = make_space(lengths);
  checked(H5Sselect_hyperslab(selection, H5S_SELECT_SET, start.data(), nullptr, extent.data(), nullptr));
  return selection;
}

std::pair<std::vector<hsize_t>, std::vector<hsize_t>> bounds_of(hid_t selection) {
  std::vector<hsize_t> first(checked(H5Sget_simple_extent_ndims(selection)));
  std::vector<hsize_t> last = first;
  checked(H5Sget_select_bounds(selection, first.data(), last.data()));
  return {first, last};
}

void announce_read(hid_t dataset, hid_t selection) {
  constexpr double largest_chunk_bytes = 4_GiB;
  const auto bytes = [](hssize_t pixels) { return static_cast<double>(pixels) * sizeof(double); };
  const double whole = bytes(H5Sget_simple_extent_npoints(Hdf5Id(H5Dget_space(dataset))));
  parser_observer.load()->hdf5_will_move(bytes(H5Sget_select_npoints(selection)) +
                                         std::min(whole, largest_chunk_bytes));
}

Hdf5Id open_object(hid_t group, const std::string& name) {
  const Hdf5Id access(H5Pcreate(H5P_DATASET_ACCESS));
  // Room for chunks that span several reads, so that they are inflated once.
  constexpr std::size_t prime_slot_count = 10007;
  checked(H5Pset_chunk_cache(access, prime_slot_count, 32_MiB, 1.0));
  // A virtual dataset of numbered sources would otherwise end, unnoticed, at the first that is missing.
  constexpr hsize_t longest_gap = 100;
  checked(H5Pset_virtual_printf_gap(access, longest_gap));
  const hid_t dataset = H5Dopen2(group, name.c_str(), access);
  return Hdf5Id(dataset >= 0 ? dataset : H5Oopen(group, name.c_str(), H5P_DEFAULT));
}

std::uint64_t address_of_object(hid_t object) {
#if H5_VERSION_GE(1, 12, 0)
  H5O_info2_t info{};
  checked(H5Oget_info3(object, &info, H5O_INFO_BASIC));
  std::uint64_t address = 0;
  std::memcpy(&address, &info.token, sizeof(address));
  return address;
#else
  H5O_info_t info{};
  checked(H5Oget_info2(object, &info, H5O_INFO_BASIC));
  return info.addr;
#endif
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

Hdf5Id create_contiguous(hid_t group, hid_t type, const std::vector<hsize_t>& lengths) {
  const Hdf5Id creation = timeless_properties(H5P_DATASET_CREATE);
  checked(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY));
  checked(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
  return Hdf5Id(H5Dcreate_anon(group, type, make_space(lengths), creation, H5P_DEFAULT));
}

void start_with_small_metadata_cache(hid_t file) {
  constexpr std::size_t small = std::size_t{192} << 10;
  H5AC_cache_config_t config{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  checked(H5Fget_mdc_config(file, &config));
  if (config.min_size <= small || config.min_size == config.max_size) return;  // set by another reader
  config.set_initial_size = true;
  config.initial_size = config.min_size = small;
  checked(H5Fset_mdc_config(file, &config));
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
