#pragma once

#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <imgcache/core/error.hpp>
#include <imgcache/image/context.hpp>
#include <imgcache/io/file_info.hpp>
#include <type_traits>

#include "interpreter.hpp"

// The private module imgcache._core. The package's Python gives it defaults, documents and NumPy's types.

namespace imgcache {
struct AlignOptions;
struct BoxOptions;
struct ClassifyOptions;
enum class Contrast;
}  // namespace imgcache

namespace imgcache::python {

void bind_cache(nb::module_& module);
void bind_headers(nb::module_& module);
void bind_images(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_files(nb::module_& module);
void bind_tables(nb::module_& module);
void bind_operations(nb::module_& module);
void bind_arithmetic(nb::module_& module);
void bind_analysis(nb::module_& module);
void bind_movies(nb::module_& module);
void bind_matching(nb::module_& module);
void bind_jobs(nb::module_& module);

OpenOptions read_open_options(const nb::kwargs& keywords);
WriteOptions read_write_options(const nb::kwargs& keywords);
AlignOptions read_align_options(const nb::kwargs& keywords);
ClassifyOptions read_classify_options(const nb::kwargs& keywords);
std::optional<Contrast> read_contrast(const nb::kwargs& keywords);
/// From the dictionary "boxes". Without that, the box is 0.
BoxOptions read_box_options(const nb::kwargs& keywords);

/// A shape or an offset: x, y and z.
using Axes = std::array<std::int64_t, 3>;

inline Shape shape_of(Axes axes) { return {axes[0], axes[1], axes[2]}; }
inline Axes axes_of(Shape shape) { return {shape.nx, shape.ny, shape.nz}; }
inline Domain domain_of(bool fourier) { return fourier ? Domain::fourier : Domain::real; }

/// Each a letter and a length.
using StackAxes = std::vector<std::pair<char, std::int64_t>>;

std::vector<Axis> to_axes(const StackAxes& given);
nb::dict lengths_by_name(const std::vector<Axis>& axes);
/// From a name such as "uint8".
PixelType pixel_type_named(const std::string& name);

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

/// `names` are in the order of the enumeration.
template <class Enum>
void read_choice(const nb::kwargs& keywords, const char* name, const std::vector<std::string>& names,
                 Enum& field) {
  std::string given;
  read(keywords, name, given);
  const auto found = std::ranges::find(names, given);
  if (found == names.end()) {
    std::string choices;
    for (const std::string& each : names) choices += (choices.empty() ? "" : ", ") + each;
    throw InvalidArgument(std::string(name) + " cannot be '" + given + "'; there are: " + choices);
  }
  field = static_cast<Enum>(found - names.begin());
}

}  // namespace imgcache::python
