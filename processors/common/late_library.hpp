#pragma once

#include <string>

namespace imgcache::detail {

/// A library that is loaded at its first use and never unloaded. Linking cuFFT and cuBLASLt would cost every
/// process 200 MB and a part of a second, and keep it from starting where they are absent.
class LateLibrary {
 public:
  /// Looks where the loader does, then in `folder`. Throws DeviceUnavailable, which begins with `need`.
  LateLibrary(std::string file, const char* folder, const char* need);
  /// One of the CUDA toolkit's.
  LateLibrary(const char* name, int major_version);

  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name, true));
  }

  /// Null if there is no such function.
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name, false));
  }

  /// Whether the process is ending and such a library may have shut down: static objects can outlive it.
  static bool any_has_ended();

 private:
  void* address_of(const char* name, bool required) const;

  std::string file_;
  void* handle_;
};

/// Declares a member with the name and type of a function of the member `library`.
#define IMGCACHE_LATE_FUNCTION(name) decltype(::name)* name = library.function<decltype(::name)>(#name)

}  // namespace imgcache::detail
