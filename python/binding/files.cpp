#include "binding.hpp"
#include "io/open_stack.hpp"

namespace imgcache::python {
namespace {

void open_files(detail::OpenFile* file, const std::vector<std::string>& paths, const nb::kwargs& keywords) {
  OpenOptions options;
  read(keywords, "volume", options.volume);
  read(keywords, "stack", options.stack);
  read(keywords, "signed_bytes", options.signed_bytes);
  read(keywords, "skip_bad", options.skip_bad);
  const WithoutGil released;
  new (file) detail::OpenFile(paths, options);
}

nb::tuple info_of(const detail::OpenFile& file) {
  const FileInfo& info = file.reader().info();
  return nb::make_tuple(info.format, info.pixel_type, info.count, axes_of(info.shape), info.pixel_size,
                        info.notes);
}

/// Python calls `close()`, so that an unfinished file goes at once, and not when its traceback does.
struct ClosableWriter {
  std::optional<StackWriter> writer;
};

}  // namespace

void bind_files(nb::module_& module) {
  nb::class_<detail::OpenFile>(module, "File")
      .def("__init__", open_files)
      .def("path", &detail::OpenFile::path)
      .def("info", info_of)
      .def("unreadable",
           [](const detail::OpenFile& file, std::int64_t row) { return file.reader().unreadable(row); })
      .def("stack", [](const detail::OpenFile& file, Cache& cache) { return file.stack(cache); });

  nb::class_<ClosableWriter>(module, "Writer")
      .def("__init__",
           [](ClosableWriter* self, const std::string& path, bool float16, bool in_place) {
             const WithoutGil released;
             new (self) ClosableWriter{StackWriter(path, {.float16 = float16, .in_place = in_place})};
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
