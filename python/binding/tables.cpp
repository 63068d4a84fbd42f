#include <imgcache/image/stack.hpp>
#include <imgcache/jobs/extract.hpp>
#include <imgcache/tables/images.hpp>

#include "binding.hpp"

namespace imgcache::python {
namespace {

/// reference, alpha, tx, ty, mirror, score and status.
constexpr std::size_t numbers_in_pose = 7;

template <class T>
std::vector<T> copy_numbers(const Numbers<T>& array) {
  return {array.data(), array.data() + array.size()};
}

nb::bytearray pack_poses(const std::vector<Alignment>& poses) {
  std::vector<double> rows;
  rows.reserve(poses.size() * numbers_in_pose);
  for (const auto& [reference, pose, score, status] : poses) {
    rows.insert(rows.end(), {static_cast<double>(reference), pose.alpha, pose.tx, pose.ty,
                             pose.mirror ? 1.0 : 0.0, score, static_cast<double>(status)});
  }
  return to_buffer(rows);
}

Table table_with_poses(const Table& table, const Numbers<double>& rows, const Stack& images) {
  std::vector<Alignment> poses;
  for (const double* row = rows.data(); row < rows.data() + rows.size(); row += numbers_in_pose)
    poses.push_back({static_cast<std::int64_t>(row[0]),
                     {row[1], row[2], row[3], row[4] != 0},
                     row[5],
                     static_cast<Status>(static_cast<int>(row[6]))});
  const WithoutGil released;
  return table.with_poses(poses, images);
}

/// NumPy's name for the type, and the values.
nb::tuple unpack_column(const Table& table, const std::string& name) {
  const Column column = table[name];
  if (column.type() == Column::Type::integer) return nb::make_tuple("int64", to_buffer(column.integers()));
  if (column.type() == Column::Type::real) return nb::make_tuple("float64", to_buffer(column.numbers()));
  return nb::make_tuple("str", column.texts());
}

nb::tuple match_table_rows(const Table& table, const Numbers<std::int64_t>& indices,
                           const nb::kwargs& keywords) {
  ImageSource source{.options = read_open_options(keywords), .indices = copy_numbers(indices)};
  Axes shape{};
  bool by_position = false;
  read(keywords, "paths", source.paths);
  read(keywords, "listed", source.table);
  read(keywords, "is_part", source.is_part);
  read(keywords, "shape", shape);
  read(keywords, "pixel_size", source.pixel_size);
  read(keywords, "by_position", by_position);
  source.shape = shape_of(shape);
  MatchedRows matched;
  {
    const WithoutGil released;
    matched = match_rows(table, source, by_position);
  }
  return nb::make_tuple(to_buffer(matched.positions), to_buffer(matched.rows), pack_poses(matched.poses),
                        matched.notes);
}

}  // namespace

void bind_tables(nb::module_& module) {
  // Each change gives a new table, so that other threads may go on with the old one.
  const auto with = [](Table table, const std::string& name, const Column& column) {
    table.set(name, column);
    return table;
  };
  nb::class_<Table>(module, "Table")
      .def(nb::init<>())
      .def("format", [](const Table& table) { return static_cast<int>(table.format()); })
      .def("size", &Table::size)
      .def("notes", &Table::notes)
      .def("columns", &Table::columns)
      .def("contains", [](const Table& table, const std::string& name) { return table.contains(name); })
      .def("column", unpack_column)
      .def("with_integers",
           [with](const Table& table, const std::string& name, const Numbers<std::int64_t>& values) {
             return with(table, name, copy_numbers(values));
           })
      .def("with_reals",
           [with](const Table& table, const std::string& name, const Numbers<double>& values) {
             return with(table, name, copy_numbers(values));
           })
      .def("with_texts", [with](const Table& table, const std::string& name,
                                const std::vector<std::string>& values) { return with(table, name, values); })
      .def("without",
           [](Table table, const std::string& name) {
             table.erase(name);
             return table;
           })
      .def("blocks", &Table::blocks)
      .def("block", [](const Table& table, const std::string& name) { return table.block(name); })
      .def("with_block",
           [](Table table, const std::string& name, const Table& block) {
             table.set_block(name, block);
             return table;
           })
      .def("select", [](const Table& table,
                        const Numbers<std::int64_t>& rows) { return table.select(copy_numbers(rows)); })
      .def(
          "convert",
          [](const Table& table, int format) { return table.convert(static_cast<TableFormat>(format)); },
          Released())
      .def("poses", [](const Table& table) { return pack_poses(table.poses()); })
      .def("with_poses", table_with_poses)
      .def("match", match_table_rows)
      .def("open", [](const Table& table, Cache& cache, const nb::kwargs& keywords) {
        const OpenOptions options = read_open_options(keywords);
        const BoxOptions boxes = read_box_options(keywords);
        const WithoutGil released;
        return boxes.box > 0 ? open_picks(table, boxes, options).stack(cache)
                             : open_stack(cache, table, options);
      });

  module.def("read_table", read_table, Released());
  module.def(
      "write_table",
      [](const Table& table, const std::string& path, bool force, bool in_place) {
        return write_table(table, path, {.in_place = in_place, .force = force});
      },
      Released());
  module.def("join_tables", imgcache::join, Released());
  module.def(
      "concatenate_tables", [](const std::vector<Table>& tables) { return imgcache::concatenate(tables); },
      Released());
  module.def("list_images", [](const std::vector<std::string>& paths, const nb::kwargs& keywords) {
    const OpenOptions options = read_open_options(keywords);
    const WithoutGil released;
    return list_images(paths, options);
  });
}

}  // namespace imgcache::python
