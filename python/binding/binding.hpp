#pragma once

#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <imgcache/core/error.hpp>
#include <imgcache/image/context.hpp>
#include <imgcache/io/file_info.hpp>
#include <type_traits>

#include "interpreter.hpp"

// The private module imgcache._core. The package's Python gives it defaults, documents and NumPy's types.

namespace imgcache::python {

void bind_cache(nb::module_& module);
void bind_images(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_files(nb::module_& module);
void bind_tables(nb::module_& module);
void bind_processors(nb::module_& module);

OpenOptions read_open_options(const nb::kwargs& keywords);

/// A shape or an offset: x, y and z.
using Axes = std::array<std::int64_t, 3>;

inline Shape shape_of(Axes axes) { return {axes[0], axes[1], axes[2]}; }
inline Axes axes_of(Shape shape) { return {shape.nx, shape.ny, shape.nz}; }
inline Domain domain_of(bool fourier) { return fourier ? Domain::fourier : Domain::real; }

template <class T>
using Numbers = nb::ndarray<const T, nb::c_contig, nb::device::cpu>;

/// What numpy.frombuffer() reads.
template <class T>
nb::bytearray to_buffer(const std::vector<T>& values) {
  return nb::bytearray(values.data(), values.size() * sizeof(T));
}

/// Reads one keyword, with an error that names it.
template <class T>
void read(const nb::kwargs& keywords, const char* name, T& field) {
  const nb::object value = keywords[name];
  if constexpr (std::is_same_v<T, bool>) {
    field = static_cast<bool>(nb::bool_(value));
  } else if (!nb::try_cast(value, field)) {
    throw nb::type_error((std::string(name) + " cannot be " + nb::repr(value).c_str()).c_str());
  }
}

}  // namespace imgcache::python
