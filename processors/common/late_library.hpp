#pragma once

#include <string>

namespace imgcache::detail {

/// One of the CUDA toolkit's libraries, loaded at its first use and never unloaded. Linking cuFFT and
/// cuBLASLt would cost every process 200 MB and a part of a second, and keep it from starting where they are
/// absent.
class LateLibrary {
 public:
  /// Looks where the loader does, then in the toolkit of the build. Throws DeviceUnavailable.
  LateLibrary(const char* name, int major_version);

  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

  /// Whether the process is ending and such a library may have shut down: static objects can outlive it.
  static bool any_has_ended();

 private:
  void* address_of(const char* name) const;

  std::string file_;
  void* handle_;
};

/// Declares a member with the name and type of a function of the member `library`.
#define IMGCACHE_LATE_FUNCTION(name) decltype(::name)* name = library.function<decltype(::name)>(#name)

}  // namespace imgcache::detail
