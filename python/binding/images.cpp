#include <imgcache/image/external.hpp>
#include <imgcache/image/select.hpp>

#include "binding.hpp"

namespace imgcache::python {
namespace {

nb::bytearray indices_at(const Stack& images, const Numbers<std::int64_t>& positions) {
  std::vector<std::int64_t> indices(positions.data(), positions.data() + positions.size());
  for (std::int64_t& index : indices) index = images.index(index);
  return to_buffer(indices);
}

/// `process(first, last)` gives the results of those positions.
Stack map_ranges(Context& context, const Stack& images, nb::handle process) {
  const WithoutGil released;
  return map_batches(context, images, [&](const Stack& batch, std::int64_t position) {
    const nb::gil_scoped_acquire held;
    return nb::cast<Stack>(process(position, position + batch.size()));
  });
}

}  // namespace

void bind_images(nb::module_& module) {
  nb::class_<Image>(module, "Image")
      .def("shape", [](const Image& image) { return axes_of(image.shape()); })
      .def("fourier", [](const Image& image) { return image.domain() == Domain::fourier; })
      .def("header", [](const Image& image) -> Header { return image.header(); })
      .def("set_header", [](Image& image, const Header& header) { image.header() = header; })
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
           [](const Stack& images, std::int64_t position) -> Header { return images.header(position); })
      .def("set_header", &Stack::set_header)
      .def("contiguous", is_contiguous)
      .def("indices", indices_at)
      .def("at", &Stack::operator[])
      .def("as_image", as_image)
      .def("slice", &Stack::slice)
      .def("set", &Stack::set, Released())
      .def(
          "hint", [](const Stack& images, int hint) { images.hint(static_cast<Hint>(hint)); }, Released())
      .def("evict", &Stack::evict, Released());

  module.def("map_batches", map_ranges);
  module.def("concatenated_view", concatenated_view);
  module.def(
      "concatenate",
      [](Context& context, const std::vector<Stack>& parts) {
        return concatenate(context, parts, HeaderReading::now);
      },
      Released());
  module.def("select", [](Context& context, const Stack& images, const Numbers<std::int64_t>& positions) {
    const std::vector<std::int64_t> chosen(positions.data(), positions.data() + positions.size());
    const WithoutGil released;
    return select(context, images, chosen);
  });
}

}  // namespace imgcache::python
