#include "binding.hpp"
#include "io/open_stack.hpp"
#include "tables/named_files.hpp"

namespace imgcache::python {
namespace {

std::optional<TiffRows> read_tiff_rows(const nb::kwargs& keywords) {
  std::optional<std::string> name;
  read(keywords, "tiff_rows", name);
  if (!name) return std::nullopt;
  if (const auto rows = parse_tiff_rows(*name)) return rows;
  throw InvalidArgument("tiff_rows cannot be '" + *name + "'; there are: top, bottom");
}

void open_files(detail::OpenFile* file, const std::vector<std::string>& paths, const nb::kwargs& keywords) {
  const OpenOptions options = read_open_options(keywords);
  const WithoutGil released;
  new (file) detail::OpenFile(paths, options);
}

nb::tuple info_of(const detail::OpenFile& file) {
  const FileInfo& info = file.reader().info();
  return nb::make_tuple(info.format, info.pixel_type, info.count, axes_of(info.shape), info.pixel_size,
                        info.notes);
}

nb::list inputs_of(const detail::OpenFile& file) {
  nb::list inputs;
  for (const detail::StackPart& part : parts_of(file.reader(), file.path()))
    inputs.append(nb::make_tuple(part.first, part.tiff_rows ? to_string(*part.tiff_rows) : ""));
  return inputs;
}

/// Python calls `close()`, so that an unfinished file goes at once, and not when its traceback does.
struct ClosableWriter {
  std::optional<StackWriter> writer;
};

}  // namespace

OpenOptions read_open_options(const nb::kwargs& keywords) {
  OpenOptions options;
  read(keywords, "volume", options.volume);
  read(keywords, "stack", options.stack);
  read(keywords, "signed_bytes", options.signed_bytes);
  read(keywords, "skip_bad", options.skip_bad);
  options.tiff_rows = read_tiff_rows(keywords);
  return options;
}

void bind_files(nb::module_& module) {
  nb::class_<detail::OpenFile>(module, "File")
      .def("__init__", open_files)
      .def("skipped", [](const detail::OpenFile& file) { return file.reader().skipped_stacks(); })
      .def("inputs", inputs_of)
      .def("info", info_of)
      .def("unreadable",
           [](const detail::OpenFile& file, std::int64_t number) {
             return file.reader().unreadable(detail::position_of_number(file.reader(), number).value());
           })
      .def(
          "stack", [](const detail::OpenFile& file, Cache& cache) { return file.stack_that_warns(cache); },
          Released());

  module.def("warn_of_losses", detail::warn_of_losses, Released());

  nb::class_<ClosableWriter>(module, "Writer")
      .def("__init__",
           [](ClosableWriter* self, const std::string& path, const nb::kwargs& keywords) {
             WriteOptions options{.tiff_rows = read_tiff_rows(keywords)};
             read(keywords, "float16", options.float16);
             read(keywords, "in_place", options.in_place);
             read(keywords, "force", options.force);
             const WithoutGil released;
             new (self) ClosableWriter{StackWriter(path, options)};
           })
      .def(
          "append", [](ClosableWriter& self, const Stack& images) { self.writer.value().append(images); },
          Released())
      .def(
          "commit", [](ClosableWriter& self) { self.writer.value().commit(); }, Released())
      .def(
          "close", [](ClosableWriter& self) { self.writer.reset(); }, Released());
}

}  // namespace imgcache::python
