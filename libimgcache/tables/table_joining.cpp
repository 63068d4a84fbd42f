#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/numbers.hpp"
#include "io/file/file_stamp.hpp"
#include "tables/star_columns.hpp"
#include "tables/table_images.hpp"

namespace imgcache {
namespace detail {
namespace {

constexpr const char* group_label = "rlnOpticsGroup";
constexpr const char* name_of_group_label = "rlnOpticsGroupName";

/// A text for each row, which is equal where the columns' values are. So 2 and 2.0 are.
std::vector<std::string> keys_of(const Table& table, const std::vector<std::string>& names) {
  std::vector<std::string> keys(table.size());
  for (const std::string& name : names) {
    const Column column = table[name];
    for (std::int64_t row = 0; row < table.size(); ++row) {
      const bool is_real = column.type() == Column::Type::real && !to_number<std::int64_t>(column.text(row));
      keys[row] += is_real ? fmt::format("{}", column.number(row) + 0.0) : column.text(row);
      keys[row] += '\0';
    }
  }
  return keys;
}

/// Tells images apart, under whatever name and through whichever lists they are named.
class ImageKeys {
 public:
  std::vector<std::string> of(const Table& table) {
    if (table.size() == 0) return {};
    const auto parsed = parse_names(table);
    std::vector<const File*> files;
    for (const NamedFile& named : parsed->files()) {
      const auto path = ListedPaths(parsed->path()).find(named.name);
      if (path && named.checksum && checksum_of(*path, {}).value_or(*named.checksum) != named.checksum)
        refuse_table(table,
                     excerpt(named.name) +
                         " has other images than when its rows were written, or was read with other axes");
      files.push_back(&file_at(path.value_or(named.name), 0));
    }
    std::vector<std::string> keys;
    for (const PoseRow& row : parsed->rows()) {
      const File* file = files[row.file];
      std::int64_t index = row.index;
      while (file->list && index < file->list->size()) {
        const ListedImage image = file->list->image(index);
        file = file->listed[image.file];
        index = std::max(image.number, 0);
      }
      keys.push_back(fmt::format("{}@{}", index, file->key));
    }
    return keys;
  }

 private:
  struct File {
    std::string key;
    std::shared_ptr<const ImageList> list;
    std::vector<const File*> listed;
  };

  const File& file_at(const std::string& path, int depth) {
    if (const auto known = files_.find(path); known != files_.end()) return known->second;
    if (depth > limits::list_depth)
      throw FileError(path, "is a list that includes itself, or lies too many lists deep");
    const FileName name = split_file_name(path);
    const auto state = FileState::of(name.file);
    File file{state ? fmt::format("{} {}", state->identity.first, state->identity.second) : name.file};
    for (const std::string& part : split_object_name(name.dataset)) file.key += '/' + part;
    if (state && state->size > 0) file.list = read_image_list(InputFile(name.file));
    if (file.list) {
      const ListedPaths paths = file.list->paths();
      for (const std::string_view listed : file.list->files())
        file.listed.push_back(&file_at(paths.find(listed).value_or(std::string(listed)), depth + 1));
    }
    return files_.emplace(path, std::move(file)).first->second;
  }

  std::map<std::string, File> files_;
};

bool has_same_cells(const Table& a, const Table& b) {
  return a.columns() == b.columns() && keys_of(a, a.columns()) == keys_of(b, b.columns());
}

/// A column that some STAR tables lack gets the value that changes nothing, if there is one.
void require_same_conventions(const std::vector<Table>& tables) {
  using enum StarField;
  const auto having = [&](StarField field) {
    return std::ranges::count_if(tables, [&](const Table& table) { return table.contains(label_of(field)); });
  };
  const auto in_some = [&](StarField field) {
    return having(field) > 0 && having(field) < std::ssize(tables);
  };
  std::vector needed = {
      pixel_size,    plain_pixel_size, micrograph_pixel_size, movie_pixel_size,   detector_pixel_size,
      magnification, voltage,          spherical_aberration,  amplitude_contrast, defocus_u,
      defocus_v};
  if (having(origin_x) > 0 && having(origin_x_angstroms) > 0)
    needed.insert(needed.end(), {origin_x, origin_x_angstroms});
  if (const auto lacking = std::ranges::find_if(needed, in_some); lacking != needed.end())
    throw InvalidArgument(fmt::format("only some of the tables have {}; set it in the others, or erase it",
                                      label_of(*lacking)));
}

/// The column of all tables.
Column concatenate_column(const std::vector<Table>& tables, const std::string& name) {
  const TableFormat format = tables[0].format();
  std::vector<Column> parts;
  std::set<Column::Type> types;
  for (const Table& table : tables) {
    const std::string_view filler = format == TableFormat::star ? neutral_star_value(name) : "";
    parts.push_back(table.contains(name) ? table[name] : repeat_cell(filler, table.size()));
    if (table.size() > 0 && !is_blank_column(parts.back())) types.insert(parts.back().type());
  }
  using enum Column::Type;
  // An LST record knows its text from its numbers.
  const bool as_json = format == TableFormat::lst && types.size() > 1 && *types.rbegin() > real;
  ColumnState cells;
  for (const Column& part : parts) {
    for (std::int64_t row = 0; row < part.size(); ++row)
      cells.add(as_json ? cell_as_json(part, row) : part.text(row));
  }
  if (as_json || types == std::set{json}) return make_column(std::move(cells), json);
  return types.contains(text) ? make_column(std::move(cells), text) : infer_column(std::move(cells));
}

/// Adds `other`'s blocks and files to `state`. Returns `other` with full paths for the names that are taken.
Table adopt(TableState& state, const Table& other) {
  for (const auto& [name, block] : state_of(other).blocks) {
    const auto is_it = [&name = name](const auto& own) { return own.first == name; };
    if (state.format == TableFormat::star && std::ranges::none_of(state.blocks, is_it))
      state.blocks.emplace_back(name, block);
  }
  const auto& paths = state_of(other).paths;
  return rename_files(other, [&](const std::string& name) {
    if (!paths.contains(name)) return name;
    const std::string& path = paths.at(name);
    const std::string& known = state.paths.try_emplace(name, path).first->second;
    return known == path || is_same_file(known, path)
               ? name
               : state.paths
                     .try_emplace(from_working_folder(path) == name ? path : from_working_folder(path), path)
                     .first->first;
  });
}

}  // namespace

Table flatten_optics(const Table& table) {
  if (!has_block(table, "optics")) return table;
  const Table optics = table.block("optics");
  std::vector<std::int64_t> rows(table.size());
  if (table.contains(group_label)) {
    std::map<std::int64_t, std::int64_t> row_of_group;
    const bool numbered = optics.contains(group_label);
    for (const std::int64_t number : numbered ? optics[group_label].integers() : count_up(optics.size()))
      row_of_group.emplace(number + (numbered ? 0 : 1), std::ssize(row_of_group));
    if (std::ssize(row_of_group) < optics.size()) refuse_table(table, "an optics group is described twice");
    rows = table[group_label].integers();
    for (std::int64_t& row : rows) {
      if (!row_of_group.contains(row))
        refuse_table(table, fmt::format("optics group {} is not in data_optics", row));
      row = row_of_group[row];
    }
  } else if (optics.size() > 1) {
    refuse_table(table,
                 fmt::format("there are {} optics groups, but no column rlnOpticsGroup", optics.size()));
  }

  Table flat = changed(table, [](TableState& state) {
    const auto block = std::ranges::find_if(
        state.blocks, [](const auto& each) { return equal_ignoring_case(each.first, "optics"); });
    if (block - state.blocks.begin() < static_cast<std::ptrdiff_t>(state.blocks_before))
      --state.blocks_before;
    state.blocks.erase(block);
  });
  for (const auto& [name, column] : state_of(optics).columns) {
    if (!flat.contains(name)) flat.set(name, select_cells(column, rows));
  }
  return flat;
}

Table gather_optics(Table table, const std::vector<std::string>& columns) {
  Table values(TableFormat::star);
  for (const std::string& name : columns) {
    if (table.contains(name) && !equal_ignoring_case(name, group_label)) values.set(name, table[name]);
  }
  if (values.columns().empty()) return table;

  std::map<std::string, std::int64_t> numbers;
  std::vector<std::int64_t> groups;
  std::vector<std::int64_t> first_rows;
  for (const std::string& key : keys_of(values, values.columns())) {
    const auto [group, is_new] = numbers.try_emplace(key, std::ssize(numbers) + 1);
    if (is_new) first_rows.push_back(std::ssize(groups));
    groups.push_back(group->second);
  }
  table.set(group_label, groups);
  for (const std::string& name : values.columns()) table.erase(name);

  Table optics = values.select(first_rows);
  optics.set(group_label, select_cells(groups, first_rows));
  if (optics.contains(name_of_group_label)) {
    std::vector<std::string> names = optics[name_of_group_label].texts();
    std::set<std::string> taken;  // RELION joins groups of one name
    for (std::size_t group = 0; group < names.size(); ++group) {
      while (!taken.insert(names[group]).second) names[group] += fmt::format("_{}", group + 1);
    }
    optics.set(name_of_group_label, names);
  }
  table.set_block("optics", optics);
  return table;
}

void add_column_apart(Table& table, std::string name, const Column& column, std::string_view suffix) {
  while (table.contains(name)) {
    Table other;
    other.set(name, column);
    if (keys_of(table, {name}) == keys_of(other, {name})) return;
    name += suffix;
  }
  table.set(name, column);
}

}  // namespace detail

Table join(const Table& left, const Table& right, const std::vector<std::string>& keys) {
  using namespace detail;
  const bool by_file = keys.empty() && (names_files(left) || names_files(right));
  const std::vector<std::string> columns = keys.empty() ? std::vector<std::string>{"image"} : keys;
  ImageKeys images;
  const auto keys_in = [&](const Table& table) {
    if (!by_file) return keys_of(table, columns);
    if (!names_files(table))
      refuse_table(table, "does not say which file each image is in; give the columns to join on");
    return as_argument(table, [&] { return images.of(table); });
  };

  std::multimap<std::string, std::int64_t> candidates;
  for (std::string& key : keys_in(right)) candidates.emplace(std::move(key), std::ssize(candidates));
  std::vector<std::int64_t> left_rows;
  std::vector<std::int64_t> right_rows;
  std::int64_t unmatched = 0;
  for (std::int64_t row = 0; const std::string& key : keys_in(left)) {
    const auto [first, last] = candidates.equal_range(key);
    unmatched += first == last ? 1 : 0;
    for (auto match = first; match != last; ++match) {
      left_rows.push_back(row);
      right_rows.push_back(match->second);
    }
    ++row;
  }

  // Two STAR tables that share their optics need them once.
  const bool shares_optics = has_block(left, "optics") && has_block(right, "optics") &&
                             has_same_cells(left.block("optics"), right.block("optics"));
  TableState state = state_of(left.select(left_rows));
  Table added = adopt(state, (shares_optics ? right : flatten_optics(right)).select(right_rows));
  if (unmatched > 0)
    state.notes.push_back(fmt::format("{} of the {} rows of {} have no match in {}, and are left out",
                                      unmatched, left.size(), state.name, state_of(right).name));
  if (by_file) {
    added.erase(name_column(added).value());
    for (const char* name : {"image", "index", "checksum"}) added.erase(name);
    if (added.contains("tiff_rows") && is_blank_column(added["tiff_rows"])) added.erase("tiff_rows");
  }
  Table joined = make_table(std::move(state));
  const Table with_optics = flatten_optics(joined);
  for (const auto& [name, column] : state_of(added).columns) {
    // In a row, it would take the place of the left's optics.
    const bool of_optics = !joined.contains(name) && with_optics.contains(name);
    if (of_optics && keys_of(with_optics, {name}) == keys_of(added, {name})) continue;
    add_column_apart(joined, of_optics ? name + "_right" : name, column, "_right");
  }
  return joined;
}

Table concatenate(const std::vector<Table>& tables) {
  using namespace detail;
  if (tables.empty()) throw InvalidArgument("there are no tables to concatenate");
  const Table& first = tables[0];
  bool same_optics = true;
  std::vector<std::string> optics;
  for (const Table& table : tables) {
    if (table.format() != first.format())
      refuse_table(table, "has another format than the first table; convert it");
    const bool has_optics = has_block(table, "optics");
    same_optics = same_optics && has_optics == has_block(first, "optics") &&
                  (!has_optics || has_same_cells(table.block("optics"), first.block("optics")));
    if (has_optics) std::ranges::copy(table.block("optics").columns(), std::back_inserter(optics));
  }

  TableState state = state_of(same_optics ? first : flatten_optics(first));
  state.size = 0;
  state.columns.clear();
  state.notes.clear();
  state.is_concatenated = state.is_concatenated || tables.size() > 1;
  std::vector<Table> parts;
  for (const Table& table : tables) {
    parts.push_back(adopt(state, same_optics ? table : flatten_optics(table)));
    if (state_of(table).class_numbers != state.class_numbers) state.class_numbers.clear();
    if (state_of(table).own_keys != state.own_keys) state.own_keys.clear();
  }
  if (first.format() == TableFormat::star) require_same_conventions(parts);

  Table all = make_table(std::move(state));
  for (const Table& part : parts) {
    for (const std::string& name : part.columns()) {
      if (!all.contains(name)) all.set(name, concatenate_column(parts, name));
    }
  }
  return same_optics ? all : gather_optics(all, optics);
}

}  // namespace imgcache
