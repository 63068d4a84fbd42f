#include "binding.hpp"
#include "io/open_stack.hpp"
#include "io/table_places.hpp"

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

/// For rows of file, index and image: the image's number here, or -1 if its file is skipped. A file without a
/// checksum has -1.
nb::bytearray find_images(const detail::OpenFile& file, const std::vector<std::string>& names,
                          const Numbers<std::int64_t>& checksums, const Numbers<std::int64_t>& cells) {
  std::vector<std::int64_t> numbers;
  {
    const WithoutGil released;
    std::vector<detail::NamedFile> files;
    for (const std::int64_t* checksum = checksums.data(); const std::string& name : names) {
      files.push_back({.name = name, .checksum = *checksum >= 0 ? std::optional(*checksum) : std::nullopt});
      ++checksum;
    }
    std::vector<detail::PoseRow> rows;
    for (const std::int64_t* row = cells.data(); row < cells.data() + cells.size(); row += 3)
      rows.push_back({.image = row[2], .file = static_cast<std::int32_t>(row[0]), .index = row[1]});
    const detail::PoseTable table(std::move(files), std::move(rows));
    for (const auto& place : find_rows(table, file.reader(), file.path(), file.options()).places)
      numbers.push_back(place.position ? file.reader().index(*place.position) : -1);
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
      .def("tiff_rows",
           [](const detail::OpenFile& file) {
             const auto rows = file.reader().info().tiff_rows;
             return rows ? detail::to_string(*rows) : "";
           })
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
