#include "binding.hpp"
#include "io/image_finder.hpp"
#include "io/open_stack.hpp"

namespace imgcache::python {
namespace {

std::optional<TiffRows> read_tiff_rows(const nb::kwargs& keywords) {
  std::optional<std::string> name;
  read(keywords, "tiff_rows", name);
  if (!name) return std::nullopt;
  if (name != "top" && name != "bottom")
    throw InvalidArgument("tiff_rows cannot be '" + *name + "'; there are: top, bottom");
  return name == "top" ? TiffRows::top : TiffRows::bottom;
}

void open_files(detail::OpenFile* file, const std::vector<std::string>& paths, const nb::kwargs& keywords) {
  OpenOptions options;
  read(keywords, "volume", options.volume);
  read(keywords, "stack", options.stack);
  read(keywords, "signed_bytes", options.signed_bytes);
  read(keywords, "skip_bad", options.skip_bad);
  options.tiff_rows = read_tiff_rows(keywords);
  const WithoutGil released;
  new (file) detail::OpenFile(paths, options);
}

nb::tuple info_of(const detail::OpenFile& file) {
  const FileInfo& info = file.reader().info();
  return nb::make_tuple(info.format, info.pixel_type, info.count, axes_of(info.shape), info.pixel_size,
                        info.notes);
}

/// For rows of file, index and image: the image's number here, -1 if it is absent, or -2 if its file is
/// skipped.
nb::bytearray find_images(const detail::OpenFile& file, const std::vector<std::string>& names,
                          const Numbers<std::int64_t>& rows) {
  std::vector<std::int64_t> numbers;
  {
    const WithoutGil released;
    const std::vector<std::string_view> wanted(names.begin(), names.end());
    detail::ImageFinder finder(file.reader(), file.path(), "a table in the working folder", wanted);
    for (const std::int64_t* row = rows.data(); row < rows.data() + rows.size(); row += 3) {
      const auto position = row[1] >= 0 ? finder.take(row[0], row[1], row[2]) : std::nullopt;
      numbers.push_back(position ? file.reader().index(*position) : finder.is_skipped(row[0]) ? -2 : -1);
    }
  }
  return to_buffer(numbers);
}

/// Python calls `close()`, so that an unfinished file goes at once, and not when its traceback does.
struct ClosableWriter {
  std::optional<StackWriter> writer;
};

}  // namespace

void bind_files(nb::module_& module) {
  nb::class_<detail::OpenFile>(module, "File")
      .def("__init__", open_files)
      .def("skipped", [](const detail::OpenFile& file) { return file.reader().skipped_stacks(); })
      .def("find", find_images)
      .def("info", info_of)
      .def("unreadable",
           [](const detail::OpenFile& file, std::int64_t number) {
             return file.reader().unreadable(detail::position_of_number(file.reader(), number).value());
           })
      .def(
          "stack", [](const detail::OpenFile& file, Cache& cache) { return file.stack_that_warns(cache); },
          Released());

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
