#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "io/lists/cryosparc.hpp"
#include "io/lists/lst_json.hpp"
#include "io/lists/lst_list.hpp"
#include "io/lists/record_array.hpp"
#include "io/lists/star_list.hpp"
#include "tables/csv.hpp"
#include "tables/hdf5_table.hpp"
#include "tables/pose_table.hpp"
#include "tables/table_state.hpp"

namespace imgcache {
namespace detail {
namespace {

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view other) { return equal_ignoring_case(name, other); });
}

/// The columns by which the header of a table of poses or peaks is known below a title. None for any other.
std::span<const std::string_view> known_header(const TextFile& text) {
  std::string beginning(text.text().substr(0, 64_KiB));
  for (int attempt = 0; attempt < 2; ++attempt) {
    if (CsvReader::has_header(beginning, pose_columns)) return pose_columns;
    if (CsvReader::has_header(beginning, peak_columns)) return peak_columns;
    beginning.resize(beginning.starts_with('#') ? std::min(beginning.find('\n'), beginning.size()) : 0);
    std::erase(beginning, '#');  // as NumPy writes a header
  }
  return {};
}

/// A cell of a table of poses, which is checked now that its line is known, and loses any decimal comma.
std::string pose_cell(const CsvReader& csv, std::size_t column) {
  const std::string_view name = csv.columns()[column];
  const std::string_view cell = csv.cell(column);
  if (is_missing_cell(cell)) return "";
  if (is_one_of(name, {"mirror"})) return csv.flag(column) ? "1" : "0";
  if (is_one_of(name, {"image", "reference", "index"})) return std::to_string(csv.whole_number(column));
  const double number = csv.number(column);
  return to_number<double>(cell) ? std::string(cell) : fmt::format("{}", number);
}

/// Where semicolons part the cells, a comma within a column of numbers is a decimal point.
Column with_decimal_points(const Column& column) {
  ColumnState cells = *Internals::state(column);
  std::ranges::replace(cells.characters, ',', '.');
  const Column numbers = infer_column(std::move(cells));
  return holds_numbers(numbers) ? numbers : column;
}

TableState read_star_block(const StarTable& block) {
  TableState table{.format = TableFormat::star,
                   .size = std::ssize(block.rows),
                   .block_name = std::string(block.name),
                   .is_loop = block.values.empty()};
  std::vector<ColumnState> columns(block.labels.size());
  for (std::int64_t row = 0; row < table.size; ++row)
    block.for_each_value(
        row, [&](std::size_t column, std::string_view value) { columns[column].add(unquoted(value)); });
  for (std::size_t i = 0; i < columns.size(); ++i) {
    block.column(block.labels[i]);  // refuses one that stands twice
    table.columns.emplace_back(block.labels[i], infer_column(std::move(columns[i])));
  }
  return table;
}

/// The rows are those of the table that names images or, failing that, of the longest but the optics.
TableState read_star_table(const TextFile& text) {
  const std::vector<StarTable> blocks = read_star_tables(text);
  if (blocks.empty()) throw FileError(text.path(), "holds no table");
  const auto main = std::ranges::max_element(blocks, {}, [](const StarTable& block) {
    return std::tuple(block.column("rlnImageName").has_value(), block.column("rlnReferenceImage").has_value(),
                      !equal_ignoring_case(block.name, "optics"), block.values.empty(), block.rows.size());
  });

  TableState table = read_star_block(*main);
  table.blocks_before = main - blocks.begin();
  for (const StarTable& block : blocks) {
    if (&block == &*main) continue;
    if (block.column("rlnImageName"))
      text.fail(block.extent.data(), "a second table has the column rlnImageName; join them, or keep one");
    table.blocks.emplace_back(block.name, make_table(read_star_block(block)));
  }
  const std::string_view top(text.text().data(), main->extent.data());
  if (const auto version = top.find("# version "); version != std::string_view::npos)
    table.version = trimmed(text.line_at(top.data() + version));
  table.class_numbers = find_remark(text, class_numbers_remark).value_or("");
  return table;
}

/// From the JSON of each cell, which is empty where a record lacks the key.
Column attribute_column(ColumnState cells) {
  bool strings = true;
  for (std::size_t row = 0; strings && row < cells.ends.size(); ++row)
    strings = cells[row].empty() || (cells[row][0] == '"' && cells[row].size() > 2);
  if (!strings) {
    const Column numbers = infer_column(cells);
    return holds_numbers(numbers) ? numbers : make_column(std::move(cells), Column::Type::json);
  }
  ColumnState texts;
  for (std::size_t row = 0; row < cells.ends.size(); ++row)
    texts.add(cells[row].empty() ? "" : nlohmann::json::parse(cells[row]).get<std::string>());
  return make_column(std::move(texts), Column::Type::text);
}

TableState read_lst_table(const LstList& list) {
  ColumnState files;
  std::vector<std::int64_t> indices;
  std::map<std::string, ColumnState> attributes;
  for (std::int64_t row = 0; row < list.size(); ++row) {
    files.add(list.files()[list.image(row).file]);
    indices.push_back(list.image(row).number);
    try {
      for (const auto& [key, json] : read_lst_attributes(list.comment(row))) {
        const auto old_score =
            list.has_our_scores() && key == lst_score_key ? to_number<double>(json) : std::nullopt;
        ColumnState& cells = attributes[key == "file" || key == "index" ? "lst_" + key : key];
        cells.ends.resize(row, cells.characters.size());
        cells.add(old_score ? fmt::format("{}", 0 - *old_score) : json);
      }
    } catch (const InvalidArgument& error) {
      list.fail(row, error.what());
    }
  }

  TableState table{.format = TableFormat::lst, .size = list.size(), .own_keys = std::string(list.own_keys())};
  table.columns = {{"file", make_column(std::move(files), Column::Type::text)}, {"index", indices}};
  for (auto& [key, cells] : attributes) {
    cells.ends.resize(table.size, cells.characters.size());
    table.columns.emplace_back(key, attribute_column(std::move(cells)));
  }
  return table;
}

/// Of the files that a name in CSV could mean, the one with the checksum of its first row.
std::optional<std::string> find_csv_file(const Table& table, const std::string& name,
                                         const ListedPaths& paths) {
  const std::vector<std::string> found = paths.find_all(name);
  if (found.empty()) return std::nullopt;
  const auto is_first = [&](const std::string& path) { return is_same_file(path, found[0]); };
  if (std::ranges::all_of(found, is_first) || !table.contains("checksum")) return found[0];
  const Column names = table["file"];
  std::int64_t row = 0;
  while (names.text(row) != name) ++row;
  const auto checksum = to_number<std::int64_t>(table["checksum"].text(row));
  const auto file = checksum ? find_file({name, std::nullopt, checksum}, paths, {}) : std::nullopt;
  return file ? file->path : found[0];
}

Table with_paths(TableState state, const ListedPaths& paths, const std::string& name) {
  state.name = name;
  const Table table = make_table(state);
  std::vector<std::string> names;
  rename_files(table, [&](const std::string& file) {
    const auto found =
        state.format == TableFormat::csv ? find_csv_file(table, file, paths) : paths.find(file);
    if (found) state.paths.emplace(file, std::filesystem::absolute(*found));
    return names.emplace_back(file);
  });
  if (state.format != TableFormat::csv) {
    if (const auto note = paths.note_hidden({names.begin(), names.end()}))
      state.notes.push_back(name + ": " + *note);
  }
  return make_table(std::move(state));
}

}  // namespace

TableState read_csv_table(const TextFile& text) {
  const std::span<const std::string_view> known = known_header(text);
  CsvReader csv(text, known);
  const std::vector<std::string_view>& names = csv.columns();
  std::vector<bool> of_pose;
  for (const std::string_view name : names) {
    if (!name.empty()) csv.column(name);  // refuses one that stands twice
    of_pose.push_back(!known.empty() && is_one_of(name, {"image", "reference", "index", "alpha", "tx", "ty",
                                                         "dx", "dy", "dz", "mirror", "score"}));
  }

  TableState table{TableFormat::csv};
  std::vector<ColumnState> columns(names.size());
  for (; csv.next_row(); ++table.size) {
    for (std::size_t i = 0; i < columns.size(); ++i)
      columns[i].add(of_pose[i] ? pose_cell(csv, i) : without_formula_guard(csv.text(i)));
    table.is_concatenated = csv.joins() > 0;
  }
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (names[i].empty() && columns[i].characters.empty()) continue;
    const bool is_text = is_one_of(names[i], {"file", "status", "tiff_rows"});
    Column column = is_text ? make_column(std::move(columns[i]), Column::Type::text)
                            : infer_column(std::move(columns[i]));
    if (!is_text && !holds_numbers(column) && csv.separator() == ';') column = with_decimal_points(column);
    table.columns.emplace_back(names[i].empty() ? fmt::format("column{}", i + 1) : csv.name(i), column);
  }
  return table;
}

Table parse_table(TextFile text, TableFormat format, const std::string& name) {
  if (format == TableFormat::csv) return with_paths(read_csv_table(text), ListedPaths(text.path()), name);
  const ListedPaths paths = paths_of_list(text);
  return with_paths(
      format == TableFormat::star ? read_star_table(text) : read_lst_table(LstList(std::move(text))), paths,
      name);
}

}  // namespace detail

Table read_table(const std::string& path) {
  using namespace detail;
  if (auto text = read_hdf5_table(path)) return parse_table(std::move(*text), TableFormat::csv, path);
  const InputFile file(path);
  if (is_npy(file)) {
    auto [star, conversion] = read_cryosparc(file);
    const auto& notes = conversion.notes;
    return changed(parse_table(std::move(star), TableFormat::star, path), [&](TableState& state) {
      for (const std::string& note : notes) state.notes.push_back(fmt::format("{}: {}", path, note));
    });
  }
  TextFile text(file);
  const bool is_json = is_json_table(text.text());
  const auto list = is_json || !known_header(text).empty() ? std::nullopt : list_format_of(file);
  if (is_json) text.replace_text(json_table_as_csv(text));
  return parse_table(std::move(text),
                     !list                      ? TableFormat::csv
                     : list == ListFormat::star ? TableFormat::star
                                                : TableFormat::lst,
                     path);
}

}  // namespace imgcache
