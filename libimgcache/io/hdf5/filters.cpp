#include "io/hdf5/filters.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <limits>
#include <memory>
#include <string_view>

#include "io/hdf5/deflated_chunk.hpp"

namespace imgcache::detail {
namespace {

/// For files that do not name their filters. These are from The HDF Group's registry.
std::string_view usual_name(H5Z_filter_t filter) {
  constexpr std::pair<H5Z_filter_t, std::string_view> names[] = {
      {H5Z_FILTER_SZIP, "szip"}, {307, "bzip2"}, {32000, "lzf"},  {32001, "blosc"}, {32004, "lz4"},
      {32008, "bitshuffle"},     {32013, "zfp"}, {32015, "zstd"}, {32026, "blosc2"}};
  const auto* found = std::ranges::find(names, filter, [](const auto& known) { return known.first; });
  return found != std::end(names) ? found->second : "unnamed";
}

/// Those that were installed with us, and the Python package hdf5plugin's in our environment.
void add_plugin_folders() {
  namespace fs = std::filesystem;
  static bool added = false;
  if (std::exchange(added, true)) return;
  Dl_info library{};
  const bool is_known = ::dladdr(&added, &library) != 0 && library.dli_fname[0] == '/';
  std::error_code ignored;
  const fs::path above =
      fs::canonical(is_known ? library.dli_fname : "/proc/self/exe", ignored).parent_path().parent_path();
  if (above.empty()) return;
  std::vector<fs::path> folders = {above / "lib/imgcache/plugins", above / "hdf5plugin/plugins"};
  for (const fs::path& python : fs::directory_iterator(above / "lib", ignored))
    folders.push_back(python / "site-packages/hdf5plugin/plugins");
  for (const fs::path& folder : folders) {
    // HDF5 gives up its search at a folder that is missing.
    if (fs::is_directory(folder, ignored)) H5PLprepend(folder.c_str());
  }
}

/// One that is too old, or was built without it, takes such chunks for uncompressed and gives noise.
bool bitshuffle_has_zstd() {
  std::vector<std::string> loaded;
  const auto collect = [](dl_phdr_info* library, std::size_t /*size*/, void* names) noexcept {
    static_cast<std::vector<std::string>*>(names)->emplace_back(library->dlpi_name);
    return 0;
  };
  ::dl_iterate_phdr(collect, &loaded);
  std::erase_if(loaded, [](const std::string& name) { return name.find("bshuf") == std::string::npos; });
  return !loaded.empty() && std::ranges::all_of(loaded, [](const std::string& name) {
    const std::unique_ptr<void, int (*)(void*)> plugin(::dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD),
                                                       ::dlclose);
    return plugin && ::dlsym(plugin.get(), "bshuf_decompress_zstd") != nullptr;
  });
}

}  // namespace

void require_filters(hid_t creation) {
  for (int place = 0; place < H5Pget_nfilters(creation); ++place) {
    std::array<char, 80> name{};
    std::array<unsigned, 5> values{};
    std::size_t count = values.size();
    const H5Z_filter_t filter = checked(H5Pget_filter2(creation, place, nullptr, &count, values.data(),
                                                       name.size() - 1, name.data(), nullptr));
    add_plugin_folders();
    if (H5Zfilter_avail(filter) > 0) {
      constexpr H5Z_filter_t bitshuffle = 32008;
      constexpr unsigned with_zstd = 3;
      if (filter != bitshuffle || values.back() != with_zstd || bitshuffle_has_zstd()) continue;
      throw Error(
          "needs bitshuffle with Zstandard, which its plugin here lacks; set HDF5_PLUGIN_PATH to the plugins "
          "of the Python package hdf5plugin");
    }
    const std::string_view given = name.data();
    throw Error(
        fmt::format("needs the HDF5 filter {} (number {}); install its plugin, or set HDF5_PLUGIN_PATH",
                    given.empty() || given.starts_with("Unknown") ? usual_name(filter) : given, filter));
  }
}

double best_compression(hid_t creation) {
  double best = 1;
  for (int place = 0; place < H5Pget_nfilters(creation); ++place) {
    const H5Z_filter_t filter =
        checked(H5Pget_filter2(creation, place, nullptr, nullptr, nullptr, 0, nullptr, nullptr));
    if (filter == H5Z_FILTER_SHUFFLE || filter == H5Z_FILTER_FLETCHER32) continue;
    if (filter != H5Z_FILTER_DEFLATE) return std::numeric_limits<double>::infinity();
    best *= best_deflation;
  }
  return best;
}

}  // namespace imgcache::detail
