// Poses go into STAR and LST through the writers that the command streams its rows to, so there is one
// account of each format's conventions. Their text is read back as a table, which then gains the other
// columns.

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "core/header_keys.hpp"
#include "core/numbers.hpp"
#include "io/file/file_name.hpp"
#include "io/lists/lst_json.hpp"
#include "io/lists/lst_list.hpp"
#include "tables/star_columns.hpp"
#include "tables/table_images.hpp"

namespace imgcache {
namespace detail {
namespace {

constexpr std::array star_pose_fields = {StarField::class_number,
                                         StarField::psi,
                                         StarField::origin_x_angstroms,
                                         StarField::origin_y_angstroms,
                                         StarField::origin_x,
                                         StarField::origin_y,
                                         StarField::score};
constexpr std::array csv_name_columns = {"image", "file", "index", "tiff_rows", "checksum"};
constexpr std::array direction_labels = {"rlnAngleRot", "rlnAngleTilt"};

void add_note(Table& table, std::string note) {
  table = changed(table, [&](TableState& state) { state.notes.push_back(std::move(note)); });
}

void note_left_out(Table& table, std::int64_t before) {
  if (table.size() < before)
    add_note(table,
             fmt::format("{} of {} rows have no result, and are left out", before - table.size(), before));
}

/// Null if its files cannot be opened.
std::shared_ptr<const Reader> try_to_open(const std::shared_ptr<const ImageList>& list) {
  try {
    return open_reader(list);
  } catch (const FileError&) {
    return nullptr;
  }
}

/// The list of the images at these positions of `content`, with their assignments.
Table write_list(const Table& source, TableFormat format, ListContent content,
                 const std::vector<std::int64_t>& positions, const std::vector<Assignment>& assignments) {
  const auto has_any = [&](auto part) {
    return std::ranges::any_of(assignments, [&](const Assignment& each) { return (each.*part).has_value(); });
  };
  content.poses = has_any(&Assignment::pose);
  content.classes = has_any(&Assignment::reference);
  content.scores = has_any(&Assignment::score);
  MemoryText output("table");
  const auto writer =
      format == TableFormat::star ? open_star_writer(output, content) : open_lst_writer(output, content);
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const Assignment& assignment = assignments[i];
    if (format == TableFormat::star && assignment.pose && assignment.pose->mirror && !assignment.view)
      refuse_table(source,
                   "a pose is mirrored, which STAR cannot hold; align without mirrors, or convert the table "
                   "to LST or CSV before it gets the poses");
    writer->add(positions[i], assignment);
  }
  writer->finish();

  Table list = parse_table({output.path(), std::move(output.text), 0}, format, state_of(source).name);
  for (const std::string& note : writer->notes()) add_note(list, note);
  if (const auto advice = writer->advice()) add_note(list, *advice);
  return list;
}

/// Gives back relative names to the files that `source` had them for.
Table with_relative_names(const Table& table, const Table& source) {
  std::map<std::string, std::string> relative;
  for (const auto& [name, path] : state_of(source).paths) {
    if (!name.starts_with('/')) relative.emplace(path, from_working_folder(path));
  }
  const auto rename = [&](const std::string& name) {
    return relative.contains(name) ? relative.at(name) : name;
  };
  return changed(rename_files(table, rename), [&](TableState& state) {
    for (const auto& [path, name] : relative) state.paths.emplace(name, path);
  });
}

/// A table's columns, less those that say what the format `to` says in its own way.
Table other_columns_of(const Table& table, TableFormat to) {
  Table others = flatten_optics(table);
  const auto erase = [&](const auto& names) {
    for (const auto& name : names) others.erase(name);
  };
  if (table.format() == TableFormat::csv) {
    erase(csv_name_columns);
    if (!has_pose_columns(table)) return others;
    erase(std::array{"reference", "alpha", "tx", "ty", "mirror", "score", "status"});
  } else if (table.format() == TableFormat::star) {
    others.erase(name_column(table).value());
    for (const StarField field : star_pose_fields) {
      const std::string_view label = label_of(field);
      // Before any classification all classes are 0, which no other format has.
      const bool unclassified = field == StarField::class_number && others.contains(label) &&
                                std::ranges::count(others[label].numbers(), 0) == others.size();
      if (!unclassified) others.erase(label);
    }
    if (to == TableFormat::lst) erase(direction_labels);
  } else {
    erase(std::array{"file", "index", pose_key, lst_score_key,
                     others.contains(lst_other_class_key) ? lst_other_class_key : lst_class_key});
    if (to != TableFormat::star) return others;
    erase(std::array{projection_key, offset_key, angstrom_offset_key, "apix_x", "apix_y", "apix_z", "ctf",
                     "ctf_amplitude_contrast", "ctf_phase_flipped", "ctf_premultiplied", "ctf_corrected"});
  }
  return others;
}

/// Columns of RELION's, as from a table that was STAR once, say more than the stacks' headers did.
Table add_to_star(const Table& star, const Table& others) {
  std::vector<std::string> optics =
      has_block(star, "optics") ? star.block("optics").columns() : std::vector<std::string>();
  const auto is_of_optics = [&](const std::string& name) {
    return !optics.empty() && (belongs_to_optics(name) || star.block("optics").contains(name));
  };
  const bool regroups = std::ranges::any_of(others.columns(), is_of_optics);
  const Table made = regroups ? flatten_optics(star) : star;
  Table result = made;
  for (const auto& [name, column] : state_of(others).columns) {
    const auto is_it = [&name = name](StarField field) { return equal_ignoring_case(label_of(field), name); };
    const bool is_only_class = is_it(StarField::class_number) && !made.contains(name);
    if ((std::ranges::any_of(star_pose_fields, is_it) && !is_only_class) ||
        equal_ignoring_case(name, "rlnImageName")) {
      add_column_apart(result, name + "_old", column, "_old");
    } else {
      result.set(name, column);
    }
    if (is_of_optics(name)) optics.push_back(name);
  }

  const std::string size(label_of(StarField::pixel_size));
  for (const StarField field : {StarField::origin_x_angstroms, StarField::origin_y_angstroms}) {
    const std::string label(label_of(field));
    if (!others.contains(size) || !made.contains(size) || !made.contains(label)) continue;
    std::vector<double> origins = made[label].numbers();
    for (std::int64_t row = 0; row < made.size(); ++row)
      origins[row] = rounded(origins[row] * others[size].number(row) / made[size].number(row), 6);
    result.set(label, origins);
  }
  return regroups ? gather_optics(result, optics) : result;
}

/// Where the stacks' headers have no pixel size, that of the micrographs holds, as it did in the first STAR
/// file.
void state_pixel_size(Table& others, const Reader& stacks) {
  using enum StarField;
  if (others.contains(label_of(pixel_size))) return;
  const bool headers_know =
      stacks.optics(0).pixel_size().value_or(placeholder_pixel_size) != placeholder_pixel_size;
  std::vector<StarRow> rows(others.size());
  for (const StarField field :
       {plain_pixel_size, micrograph_pixel_size, movie_pixel_size, detector_pixel_size, magnification}) {
    if (!others.contains(label_of(field)) || (headers_know && field != plain_pixel_size)) continue;
    const std::vector<double> values = others[label_of(field)].numbers();
    for (std::size_t row = 0; row < rows.size(); ++row) rows[row][field] = values[row];
  }
  std::vector<double> sizes;
  for (const StarRow& row : rows) {
    const auto size = row.pixel_size();
    if (!size) return;
    sizes.push_back(rounded(*size, 6));
  }
  others.set(std::string(label_of(pixel_size)), sizes);
}

Table convert_to_list(const Table& table, TableFormat format) {
  const bool of_csv = table.format() == TableFormat::csv;
  if (of_csv && format == TableFormat::star && (table.contains(ctf_key) || table.contains("apix_x"))) {
    const Table lst =
        convert_to_list(table, TableFormat::lst);  // in which EMAN2's attributes have their meaning
    Table star = convert_to_list(lst, format);
    note_left_out(star, table.size());
    return star;
  }
  const bool has_poses = !of_csv || has_pose_columns(table);
  const auto parsed = has_poses ? parse_poses(table) : parse_names(table);
  // Only LST from STAR can do without the stacks' headers.
  const TableImages images =
      of_csv || format == TableFormat::star
          ? open_images(table)
          : TableImages{
                try_to_open(parsed->list()), parsed->path(), OpenOptions(), {}, count_up(table.size())};
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> positions;
  std::vector<Assignment> assignments;
  for (const PoseRow& row : parsed->rows()) {
    if (row.failed && has_poses) continue;
    rows.push_back(row.row);
    positions.push_back(images.positions[row.row]);
    assignments.push_back(row.assignment);
  }

  ListContent content{images.name, images.reader.get(),
                      images.reader ? images.reader->list() : parsed->list()};
  Table others = other_columns_of(table, format).select(rows);
  if (format == TableFormat::star && !rows.empty()) {
    state_pixel_size(others, *images.reader);
    const std::string_view size = label_of(StarField::pixel_size);
    if (others.contains(size) && others[size].number(0) > 0)
      content.overrides.pixel_size = others[size].number(0);
    content.gains_ctfs = !content.overrides.pixel_size && others.contains(label_of(StarField::defocus_u));
  }
  Table list = with_relative_names(write_list(table, format, content, positions, assignments), table);
  note_left_out(list, table.size());
  if (format == TableFormat::star) return add_to_star(list, others);
  if (table.format() == TableFormat::star && list.contains(ctf_key)) {  // the optics have become a CTF
    for (const StarField field : fields_in_headers()) {
      if (field != StarField::detector_pixel_size && field != StarField::magnification)
        others.erase(label_of(field));
    }
  }
  for (const auto& [name, column] : state_of(others).columns) {
    if (name == projection_key || name.starts_with(ctf_key) || name.starts_with("apix_")) list.erase(name);
    add_column_apart(list, name, column, "_old");
  }
  return list;
}

Table with_csv_poses(const Table& table, std::span<const Alignment> poses) {
  const auto gather = [&](auto part) {
    std::vector<decltype(part(Alignment()))> values;
    for (const Alignment& each : poses) values.push_back(part(each));
    return Column(values);
  };
  const auto result = [&](auto part) {
    return gather([&](const Alignment& each) {
      return each.status == Status::ok ? part(each) : std::numeric_limits<double>::quiet_NaN();
    });
  };
  const std::vector<std::pair<std::string, Column>> columns = {
      {"reference", gather([](const Alignment& each) { return each.reference; })},
      {"alpha", result([](const Alignment& each) { return each.pose.alpha; })},
      {"tx", result([](const Alignment& each) { return each.pose.tx; })},
      {"ty", result([](const Alignment& each) { return each.pose.ty; })},
      {"mirror", gather([](const Alignment& each) { return each.pose.mirror; })},
      {"score", result([](const Alignment& each) { return each.score; })},
      {"status", gather([](const Alignment& each) { return std::string(to_string(each.status)); })}};

  Table posed = changed(table, [&](TableState& state) {
    state.notes.clear();
    state.size = std::ssize(poses);
    // As in the command's tables, those that name the file come last.
    auto place = std::ranges::find_if(state.columns, [](const auto& each) { return each.first == "file"; });
    for (const auto& column : columns) {
      if (!table.contains(column.first)) place = state.columns.insert(place, column) + 1;
    }
  });
  for (const auto& [name, column] : columns) posed.set(name, column);
  return posed;
}

Table convert_to_csv(const Table& table) {
  const auto parsed = parse_poses(table);
  const auto& paths = state_of(table).paths;
  std::vector<std::string> files;
  std::vector<std::int64_t> indices;
  std::vector<std::string> orders;
  std::vector<Alignment> poses;
  bool has_results = false;
  for (const PoseRow& row : parsed->rows()) {
    files.push_back(parsed->files()[row.file].name);
    indices.push_back(row.index);
    orders.emplace_back(lower_case_extension(files.back()).starts_with(".tif") ? "bottom" : "");
    poses.push_back(to_alignment(table, row, row.assignment));
    has_results = has_results || row.assignment.pose;
  }

  Table csv = make_table({.name = state_of(table).name, .paths = paths});
  csv.set("image", count_up(table.size()));
  csv.set("file", files);
  csv.set("index", indices);
  csv.set("tiff_rows", orders);
  csv.set("checksum", repeat_cell("", table.size()));
  if (parsed->list() && parsed->list()->inverts_any())
    add_note(csv, "CSV names the stacks' own images, so its dark particles are no longer read inverted");
  Table others = other_columns_of(table, TableFormat::csv);
  if (has_results) {
    csv = with_csv_poses(csv, poses);
  } else {
    others = flatten_optics(table);  // a class or a score may be there without a pose
    for (const std::string& name : {name_column(table).value(), std::string("index")}) others.erase(name);
  }
  for (const auto& [name, column] : state_of(others).columns) add_column_apart(csv, name, column, "_old");
  return with_relative_names(csv, table);
}

/// There is no row to translate, so it gets only the columns that name images, and the other ones.
Table convert_empty(const Table& table, TableFormat format) {
  Table empty = make_table({.format = format, .name = state_of(table).name});
  for (const char* name : format == TableFormat::star ? std::vector{"rlnImageName"}
                          : format == TableFormat::lst
                              ? std::vector{"file", "index"}
                              : std::vector(csv_name_columns.begin(), csv_name_columns.end()))
    empty.set(name, repeat_cell("", 0));
  const Table others = other_columns_of(table, format);
  for (const auto& [name, column] : state_of(others).columns) add_column_apart(empty, name, column, "_old");
  return empty;
}

Table with_list_poses(const Table& table, std::span<const Alignment> poses) {
  Table posed = table.filter([&](Table::Row row) { return poses[row.position].status == Status::ok; });
  std::vector<Assignment> assignments;
  for (const Alignment& each : poses) {
    if (each.status != Status::ok) continue;
    assignments.push_back({each.reference >= 0 ? std::optional(each.reference) : std::nullopt, each.pose,
                           std::isnan(each.score) ? std::nullopt : std::optional(each.score)});
  }
  note_left_out(posed, table.size());
  if (assignments.empty()) return posed;

  const auto list = list_of(posed);
  const auto* star = dynamic_cast<const StarList*>(list.get());
  const auto reader = star != nullptr && !star->numbers(0).pixel_size() ? try_to_open(list) : nullptr;
  const Table written = write_list(table, table.format(), {list->text().path(), reader.get(), list},
                                   count_up(posed.size()), assignments);
  const auto copy = [&](std::string_view name) {
    if (written.contains(name)) posed.set(std::string(name), written[name]);
  };
  if (star != nullptr) {
    for (const StarField field : star_pose_fields) copy(label_of(field));
    for (const char* label : direction_labels) {
      if (!posed.contains(label)) copy(label);
    }
  } else {
    for (const char* key : {pose_key, lst_class_key, lst_other_class_key, lst_score_key}) copy(key);
    if (dynamic_cast<const LstList&>(*list).owns(projection_key)) posed.erase(projection_key);
  }
  return changed(posed, [&](TableState& state) {
    state.class_numbers = state_of(written).class_numbers;
    state.own_keys = state_of(written).own_keys;
  });
}

}  // namespace
}  // namespace detail

Table Table::convert(TableFormat format) const {
  using namespace detail;
  if (format == this->format()) return changed(*this, [](TableState& state) { state.notes.clear(); });
  if (!names_files(*this) &&
      (format == TableFormat::lst || (format == TableFormat::star && has_pose_columns(*this))))
    refuse_table(*this, "does not say which file each image is in, which STAR and LST need");

  Table converted = as_argument(*this, [&] {
    if (names_files(*this) && size() == 0) return convert_empty(*this, format);
    if (names_files(*this))
      return format == TableFormat::csv ? convert_to_csv(*this) : convert_to_list(*this, format);
    const TableState flat = state_of(flatten_optics(*this));
    return make_table({.format = format, .name = flat.name, .size = flat.size, .columns = flat.columns});
  });
  for (const std::string& name : blocks()) {
    if (!equal_ignoring_case(name, "optics"))
      add_note(converted, fmt::format("only STAR can hold the block data_{}", name));
  }
  return converted;
}

std::vector<Alignment> Table::poses() const {
  using namespace detail;
  std::vector<Alignment> poses;
  if (size() == 0) return poses;
  const auto parsed = as_argument(*this, [&] { return parse_poses(*this); });
  for (const PoseRow& row : parsed->rows()) poses.push_back(to_alignment(*this, row, row.assignment));
  return poses;
}

Table Table::with_poses(std::span<const Alignment> poses) const {
  using namespace detail;
  if (std::ssize(poses) != size() && !columns().empty())
    refuse_table(*this, fmt::format("has {} rows, but there are {} poses", size(), poses.size()));
  for (const auto& [reference, pose, score, status] : poses) {
    if (status == Status::ok && !std::isfinite(pose.alpha + pose.tx + pose.ty))
      throw InvalidArgument("a pose holds a number that is not finite");
  }
  Table posed = format() == TableFormat::csv
                    ? with_csv_poses(*this, poses)
                    : as_argument(*this, [&] { return with_list_poses(*this, poses); });

  // A direction belongs to the pose that was found with it.
  bool had_directions = false;
  for (const char* label : direction_labels) {
    if (!posed.contains(label)) continue;
    had_directions = had_directions || std::ranges::count(posed[label].numbers(), 0) < posed.size();
    posed.set(label, std::vector<double>(posed.size()));
  }
  if (had_directions)
    add_note(posed, "rlnAngleRot and rlnAngleTilt are set to 0, as the new poses have no directions");
  return posed;
}

}  // namespace imgcache
