#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <functional>
#include <imgcache/core/periodic_check.hpp>
#include <imgcache/image/stack.hpp>
#include <memory>
#include <string>
#include <vector>

// How the library and the interpreter share a process: the GIL, signals, lifetimes, errors and text.

namespace imgcache::python {

namespace nb = nanobind;

/// Releases the GIL for its own lifetime. Ctrl-C ends a wait for an image meanwhile.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

  /// Takes the GIL to handle signals and to call `progress(done, total)`, and throws what either raises.
  /// `progress` may be null.
  void report(nb::handle progress, std::int64_t done, std::int64_t total) const;

  /// Stack::for_each_batch(), with a report after each batch.
  void for_each_batch(const Stack& images, nb::handle progress,
                      const std::function<void(const Stack&, std::int64_t)>& visit) const;

 private:
  PyThreadState* thread_;
  PeriodicCheck signals_;
};

using Released = nb::call_guard<WithoutGil>;

/// Lets any thread end the life of something of Python's. A thread without the GIL leaves that to the next
/// call that returns: the library's threads must not wait for the GIL, whose holder may be waiting for them.
std::shared_ptr<void> share_with_library(std::shared_ptr<void> pythons);

/// What the caches have logged in this thread's calls, until Python makes warnings of it.
std::vector<std::string>& logged_lines();

/// Turns the library's errors into those of `imgcache._errors`.
void translate_errors();

}  // namespace imgcache::python

/// As os.fsencode() and os.fsdecode(), because names and headers need not be UTF-8.
template <>
struct nanobind::detail::type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  bool from_python(handle text, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const object encoded =
        steal(PyUnicode_Check(text.ptr()) ? PyUnicode_EncodeFSDefault(text.ptr()) : nullptr);
    if (!encoded.is_valid()) {
      PyErr_Clear();
      return false;
    }
    value.assign(PyBytes_AsString(encoded.ptr()), PyBytes_Size(encoded.ptr()));
    return true;
  }

  static handle from_cpp(const std::string& text, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeFSDefaultAndSize(text.data(), std::ssize(text));
  }
};
