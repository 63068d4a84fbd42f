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

LateLibrary::LateLibrary(std::string file, const char* folder, const char* need)
    : file_(std::move(file)), handle_(dlopen(file_.c_str(), RTLD_LAZY)) {
  if (handle_ != nullptr) return;
  const std::string cause = dlerror();
  handle_ = dlopen(fmt::format("{}/{}", folder, file_).c_str(), RTLD_LAZY);
  if (handle_ == nullptr)
    throw DeviceUnavailable(fmt::format("{} {}; add its folder to LD_LIBRARY_PATH ({})", need, file_, cause));
}

LateLibrary::LateLibrary(const char* name, int major_version)
    : LateLibrary(fmt::format("lib{}.so.{}", name, major_version), IMGCACHE_CUDA_LIBRARIES,
                  "the GPU needs the CUDA toolkit's") {
  // Handlers run last first, so this one comes before the library's own.
  std::atexit([] { libraries_are_ending = true; });
}

bool LateLibrary::any_has_ended() { return libraries_are_ending; }

void* LateLibrary::address_of(const char* name, bool required) const {
  void* const address = dlsym(handle_, name);
  if (address == nullptr && required) throw DeviceUnavailable(fmt::format("{} lacks {}", file_, name));
  return address;
}

}  // namespace imgcache::detail
