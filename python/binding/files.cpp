#include "binding.hpp"
#include "core/pose_algebra.hpp"
#include "io/open_stack.hpp"
#include "tables/row_positions.hpp"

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

/// For each row of file, index and image: its image's number here, or -1 if its file is skipped, and whether
/// the row is about a TIFF file that is now read the other way. A file has a name, tiff_rows and a checksum.
nb::bytearray find_images(const detail::OpenFile& file, const std::vector<nb::kwargs>& named,
                          const Numbers<std::int64_t>& places) {
  std::vector<detail::NamedFile> files;
  for (const nb::kwargs& each : named) {
    detail::NamedFile& one = files.emplace_back(detail::NamedFile{.tiff_rows = read_tiff_rows(each)});
    read(each, "name", one.name);
    read(each, "checksum", one.checksum);
  }
  std::vector<detail::PoseRow> rows;
  for (const std::int64_t* row = places.data(); row < places.data() + places.size(); row += 3) {
    rows.push_back({.image = row[2], .file = static_cast<std::int32_t>(row[0]), .index = row[1]});
    rows.back().tiff_rows = files.at(row[0]).tiff_rows;
  }
  std::vector<std::int64_t> found;
  {
    const WithoutGil released;
    const detail::PoseTable table(std::move(files), std::move(rows));
    for (const auto& [position, other_row_order] :
         find_rows(table, file.reader(), file.path(), file.options()).places)
      found.insert(found.end(), {position ? file.reader().index(*position) : -1, other_row_order ? 1 : 0});
  }
  return to_buffer(found);
}

nb::list inputs_of(const detail::OpenFile& file) {
  nb::list inputs;
  for (const detail::StackPart& part : parts_of(file.reader(), file.path()))
    inputs.append(nb::make_tuple(part.first, part.tiff_rows ? to_string(*part.tiff_rows) : ""));
  return inputs;
}

/// For rows of alpha, tx, ty and mirror.
nb::bytearray reverse_row_order(const Numbers<double>& rows, std::int64_t ny) {
  std::vector<double> reversed;
  for (const double* row = rows.data(); row < rows.data() + rows.size(); row += 4) {
    const Pose pose = detail::in_other_row_order({row[0], row[1], row[2], row[3] != 0}, ny);
    reversed.insert(reversed.end(), {pose.alpha, pose.tx, pose.ty, pose.mirror ? 1.0 : 0.0});
  }
  return to_buffer(reversed);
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
      .def("inputs", inputs_of)
      .def("info", info_of)
      .def("unreadable",
           [](const detail::OpenFile& file, std::int64_t number) {
             return file.reader().unreadable(detail::position_of_number(file.reader(), number).value());
           })
      .def(
          "stack", [](const detail::OpenFile& file, Cache& cache) { return file.stack_that_warns(cache); },
          Released());

  module.def("reverse_row_order", reverse_row_order);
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
