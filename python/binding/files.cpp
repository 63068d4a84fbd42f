#include <imgcache/io/stack_file.hpp>
#include <imgcache/jobs/extract.hpp>

#include "binding.hpp"

namespace imgcache::python {
namespace {

std::optional<TiffRows> read_tiff_rows(const nb::kwargs& keywords) {
  std::optional<std::string> name;
  read(keywords, "tiff_rows", name);
  if (!name) return std::nullopt;
  if (const auto rows = parse_tiff_rows(*name)) return rows;
  throw InvalidArgument("tiff_rows cannot be '" + *name + "'; there are: top, bottom");
}

void open_files(StackFile* file, const std::vector<std::string>& paths, const nb::kwargs& keywords) {
  const OpenOptions options = read_open_options(keywords);
  const BoxOptions boxes = read_box_options(keywords);
  const WithoutGil released;
  new (file) StackFile(boxes.box > 0 ? open_picks(paths, boxes, options) : StackFile(paths, options));
}

nb::tuple info_of(const StackFile& file) {
  const FileInfo& info = file.info();
  return nb::make_tuple(info.format, info.pixel_type, info.count, axes_of(info.shape), info.pixel_size,
                        info.notes, lengths_by_name(info.axes));
}

nb::list inputs_of(const StackFile& file) {
  nb::list inputs;
  for (const StackFile::Part& part : file.parts())
    inputs.append(nb::make_tuple(part.first, part.tiff_rows ? to_string(*part.tiff_rows) : ""));
  return inputs;
}

/// Python calls `close()`, so that an unfinished file goes at once, and not when its traceback does.
struct ClosableWriter {
  std::string path;
  std::optional<StackWriter> writer;
  bool has_axes = false;

  StackWriter& open() {
    if (!writer) throw InvalidArgument(path + ": the writer is closed");
    return *writer;
  }
};

/// It waits for the writing, as the images may be an array that its owner changes next.
void append_images(ClosableWriter& self, const Stack& images, nb::handle progress) {
  const WithoutGil released;
  StackWriter& writer = self.open();
  if (writer.size() == 0) warn_of_losses(images, self.path);
  if (writer.size() == 0 && !self.has_axes && !images.empty()) writer.set_axes(images.axes());
  try {
    released.for_each_batch(images, progress,
                            [&](const Stack& batch, std::int64_t /*position*/) { writer.append(batch); });
  } catch (const nb::python_error&) {
    self.writer.reset();  // a file that lacks some of the images must not be committed
    throw;
  }
  writer.flush();
}

}  // namespace

OpenOptions read_open_options(const nb::kwargs& keywords) {
  OpenOptions options;
  read(keywords, "volume", options.volume);
  read(keywords, "stack", options.stack);
  read(keywords, "signed_bytes", options.signed_bytes);
  read(keywords, "skip_bad", options.skip_bad);
  options.tiff_rows = read_tiff_rows(keywords);
  if (keywords.contains("axes") && !keywords["axes"].is_none()) read(keywords, "axes", options.axes);
  if (keywords.contains("resident") && !keywords["resident"].is_none())
    read_choice(keywords, "resident", {"float32", "float16"}, options.resident);
  if (keywords.contains("eer_grouping") && !keywords["eer_grouping"].is_none())
    read(keywords, "eer_grouping", options.eer_grouping);
  if (keywords.contains("eer_upsampling") && !keywords["eer_upsampling"].is_none())
    read(keywords, "eer_upsampling", options.eer_upsampling);
  if (keywords.contains("working_folder")) read(keywords, "working_folder", options.working_folder);
  return options;
}

WriteOptions read_write_options(const nb::kwargs& keywords) {
  WriteOptions options{.tiff_rows = read_tiff_rows(keywords)};
  read(keywords, "float16", options.float16);
  std::optional<std::string> type;
  read(keywords, "type", type);
  if (type) options.type = pixel_type_named(*type);
  read(keywords, "in_place", options.in_place);
  read(keywords, "force", options.force);
  return options;
}

void bind_files(nb::module_& module) {
  nb::class_<StackFile>(module, "File")
      .def("__init__", open_files)
      .def("skipped", &StackFile::skipped)
      .def("inputs", inputs_of)
      .def("info", info_of)
      .def("unreadable", &StackFile::unreadable)
      .def("stack", &StackFile::stack, Released());

  nb::class_<ClosableWriter>(module, "Writer")
      .def("__init__",
           [](ClosableWriter* self, const std::string& path, const nb::kwargs& keywords) {
             const WriteOptions options = read_write_options(keywords);
             const WithoutGil released;
             new (self) ClosableWriter{path, StackWriter(path, options)};
           })
      .def("set_axes",
           [](ClosableWriter& self, const StackAxes& axes) {
             self.open().set_axes(to_axes(axes));
             self.has_axes = true;
           })
      .def("append", append_images)
      .def(
          "commit", [](ClosableWriter& self) { self.open().commit(); }, Released())
      .def(
          "close", [](ClosableWriter& self) { self.writer.reset(); }, Released());
}

}  // namespace imgcache::python
