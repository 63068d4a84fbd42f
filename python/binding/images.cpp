#include <imgcache/image/select.hpp>
#include "binding.hpp"
#include "image/batches.hpp"
#include "image/stack_state.hpp"
#include "join.hpp"

namespace imgcache::python {
namespace {

using detail::Internals;

nb::dict to_dict(const Header& header) {
  nb::dict attributes;
  for (const auto& [key, value] : eman_attributes(header))
    attributes[nb::cast(key)] = nb::cast(value, nb::rv_policy::copy);
  return attributes;
}

Header to_header(const nb::dict& attributes) {
  Header header;
  for (const auto [key, value] : attributes) {
    std::string name;
    Attribute attribute;
    if (!nb::try_cast(key, name) || !nb::try_cast(value, attribute)) {
      throw nb::type_error(
          (std::string("a header cannot hold ") + nb::repr(key).c_str() + ": " + nb::repr(value).c_str())
              .c_str());
    }
    header.set(std::move(name), std::move(attribute));
  }
  return header;
}

/// For a stack that was just made, and has no headers.
void give_pixel_size(const Stack& images, double angstroms) {
  Header header;
  header.set_pixel_size(angstroms);
  Internals::state(images)->inherit_headers(detail::HeaderSource(header));
}

nb::bytearray indices_at(const Stack& images, const Numbers<std::int64_t>& positions) {
  std::vector<std::int64_t> indices(positions.data(), positions.data() + positions.size());
  for (std::int64_t& index : indices) index = images.index(index);
  return to_buffer(indices);
}

/// One turn of Stack::for_each_batch(), for a loop in Python: the next chunk is uploaded while it lives.
struct Sweep {
  Sweep(const Stack& images, std::int64_t position)
      : end(position + detail::run_length(images, position)), at(images, position, end) {}

  std::int64_t end;
  detail::SweepAt at;
};

}  // namespace

void bind_images(nb::module_& module) {
  nb::class_<Transform>(module, "Transform")
      .def(nb::init<std::array<float, 12>>())
      .def_ro("matrix", &Transform::matrix);

  nb::class_<Image>(module, "Image")
      .def("shape", [](const Image& image) { return axes_of(image.shape()); })
      .def("fourier", [](const Image& image) { return image.domain() == Domain::fourier; })
      .def("header", [](const Image& image) { return to_dict(image.header()); })
      .def("set_header", [](Image& image, const nb::dict& header) { image.header() = to_header(header); })
      .def("pixel_size", [](const Image& image) { return image.header().pixel_size(); })
      .def("currency",
           [](const Image& image) {
             const Currency flags = image.currency();
             return std::array{flags.cpu, flags.gpu_rw, flags.gpu_ro};
           })
      .def("as_stack", [](const Image& image) { return Stack(image); })
      .def(
          "clone", [](const Image& image, Cache& cache) { return image.clone(cache); }, Released())
      .def(
          "hint", [](const Image& image, int hint) { image.hint(static_cast<Hint>(hint)); }, Released())
      .def("evict", &Image::evict, Released());

  nb::class_<Stack>(module, "Stack")
      .def("__init__", [](Stack* images, Cache& cache, Axes shape,
                          std::int64_t count) { new (images) Stack(cache, shape_of(shape), count); })
      .def("size", &Stack::size)
      .def("shape", [](const Stack& images) { return axes_of(images.shape()); })
      .def("fourier", [](const Stack& images) { return images.domain() == Domain::fourier; })
      .def("writable", &Stack::writable)
      .def("header",
           [](const Stack& images, std::int64_t position) { return to_dict(images.header(position)); })
      .def("set_header", [](Stack& images, std::int64_t position,
                            const nb::dict& header) { images.set_header(position, to_header(header)); })
      .def("give_pixel_size", give_pixel_size)
      .def("scattered", is_scattered)
      .def("indices", indices_at)
      .def("at", &Stack::operator[])
      .def("only_image", detail::only_image)
      .def("slice", &Stack::slice)
      .def("set", &Stack::set, Released())
      .def(
          "hint", [](const Stack& images, int hint) { images.hint(static_cast<Hint>(hint)); }, Released())
      .def("evict", &Stack::evict, Released());

  nb::class_<Sweep>(module, "Sweep").def(nb::init<const Stack&, std::int64_t>()).def_ro("end", &Sweep::end);

  module.def("concatenate", concatenate);
  module.def("copy_stacks", copy_stacks, nb::arg("cache"), nb::arg("parts"), nb::arg("pixel_size").none(),
             Released());
  module.def("gather", [](Context& context, const Stack& images, const Numbers<std::int64_t>& positions) {
    const std::vector<std::int64_t> chosen(positions.data(), positions.data() + positions.size());
    const WithoutGil released;
    return select(context, images, chosen);
  });
}

}  // namespace imgcache::python
