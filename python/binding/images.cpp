#include <imgcache/image/epoch.hpp>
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

/// A row for each position, with a column for each axis.
nb::bytearray coordinates_at(const Stack& images, const Numbers<std::int64_t>& positions) {
  const std::vector<Axis> axes = images.axes();
  std::vector<std::int64_t> all;
  for (const std::int64_t position : std::span(positions.data(), positions.size()))
    std::ranges::copy(coordinates(axes, position), std::back_inserter(all));
  return to_buffer(all);
}

Stack narrow_stack(Cache& cache, Axes shape, const Numbers<std::uint8_t>& bytes, const std::string& type,
                   std::optional<double> pixel_size) {
  const WithoutGil released;
  Stack images(cache, shape_of(shape), std::as_bytes(std::span(bytes.data(), bytes.size())),
               pixel_type_named(type));
  Header header;
  if (pixel_size) header.set_pixel_size(*pixel_size);
  for (std::int64_t position = 0; pixel_size && position < images.size(); ++position)
    images.set_header(position, header);
  return images;
}

void start_epoch(Epoch* epoch, Context& context, const Stack& images, const nb::kwargs& keywords) {
  EpochOptions options;
  read(keywords, "size", options.batch_size);
  read(keywords, "shuffle", options.shuffle);
  read(keywords, "seed", options.seed);
  read(keywords, "drop_last", options.drop_last);
  read(keywords, "buffer", options.buffer);
  const WithoutGil released;
  new (epoch) Epoch(context, images, options);
}

nb::object next_batch(Epoch& epoch, Context& context) {
  std::optional<Epoch::Batch> batch;
  {
    const WithoutGil released;
    batch = epoch.next(context);
  }
  return batch ? nb::object(nb::make_tuple(batch->images, to_buffer(batch->positions))) : nb::none();
}

}  // namespace

std::vector<Axis> to_axes(const StackAxes& given) {
  std::vector<Axis> axes;
  for (const auto& [name, length] : given) axes.push_back({name, length});
  return axes;
}

nb::dict lengths_by_name(const std::vector<Axis>& axes) {
  nb::dict lengths;
  for (const Axis& axis : axes) lengths[nb::str(&axis.name, 1)] = axis.length;
  return lengths;
}

PixelType pixel_type_named(const std::string& name) {
  if (const auto type = parse_pixel_type(name)) return *type;
  throw InvalidArgument("type cannot be '" + name +
                        "'; there are: uint8, int8, uint16, int16, float16, float32");
}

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
      .def("stored_type", [](const Image& image) { return to_string(Stack(image).stored_type()); })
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
      .def("stored_type", [](const Stack& images) { return to_string(images.stored_type()); })
      .def("axes", [](const Stack& images) { return lengths_by_name(images.axes()); })
      .def("with_axes",
           [](const Stack& images, const StackAxes& axes) { return images.with_axes(to_axes(axes)); })
      .def("coordinates", coordinates_at)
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

  nb::class_<Epoch>(module, "Epoch")
      .def("__init__", start_epoch)
      .def("size", &Epoch::size)
      .def("next", next_batch);

  module.def("narrow_stack", narrow_stack, nb::arg("cache"), nb::arg("shape"), nb::arg("bytes"),
             nb::arg("type"), nb::arg("pixel_size").none());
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
