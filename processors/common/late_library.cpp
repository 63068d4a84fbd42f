#include "common/late_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <atomic>
#include <cstdlib>
#include <imgcache/core/error.hpp>

namespace imgcache::detail {
namespace {

std::atomic<bool> libraries_are_ending = false;

}  // namespace

LateLibrary::LateLibrary(const char* name, int major_version)
    : file_(fmt::format("lib{}.so.{}", name, major_version)), handle_(dlopen(file_.c_str(), RTLD_LAZY)) {
  if (handle_ == nullptr) {
    const std::string cause = dlerror();
    handle_ = dlopen(fmt::format("{}/{}", IMGCACHE_CUDA_LIBRARIES, file_).c_str(), RTLD_LAZY);
    if (handle_ == nullptr) {
      throw DeviceUnavailable(fmt::format(
          "the GPU needs {} of the CUDA toolkit; add its folder to LD_LIBRARY_PATH ({})", file_, cause));
    }
  }
  // Handlers run last first, so this one comes before the library's own.
  std::atexit([] { libraries_are_ending = true; });
}

bool LateLibrary::any_has_ended() { return libraries_are_ending; }

void* LateLibrary::address_of(const char* name) const {
  void* const address = dlsym(handle_, name);
  if (address == nullptr) throw DeviceUnavailable(fmt::format("{} lacks {}", file_, name));
  return address;
}

}  // namespace imgcache::detail
