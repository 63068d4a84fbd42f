#include <fmt/core.h>

#include <deque>
#include <filesystem>

#include "io/file/file_name.hpp"
#include "io/lists/lst_list.hpp"
#include "io/output_format.hpp"
#include "io/signature.hpp"
#include "tables/csv.hpp"
#include "tables/hdf5_table.hpp"
#include "tables/image_table.hpp"
#include "tables/star_columns.hpp"
#include "tables/table_state.hpp"

namespace imgcache {
namespace detail {
namespace {

constexpr const char* table_producer = "write_table";

std::string json_string(std::string_view text) {
  return text.empty() ? "\"\"" : cell_as_json(std::vector{std::string(text)}, 0);
}

void write_json(const Table& table, TextOutput& output) {
  const Column keys = table.columns();
  output.append("[");
  for (std::int64_t row = 0; row < table.size(); ++row) {
    std::string line = row == 0 ? "\n{" : ",\n{";
    for (std::int64_t i = 0; const auto& [name, column] : state_of(table).columns) {
      std::string cell = cell_as_json(column, row);
      if (cell.find_first_of("[{") == 0) cell = json_string(cell);  // a table's cell holds one value
      line +=
          fmt::format("{}{}: {}", i == 0 ? "" : ", ", cell_as_json(keys, i), cell.empty() ? "null" : cell);
      ++i;
    }
    output.append(line + '}');
  }
  output.append("\n]\n");
}

void write_lst(const Table& table, const std::string& comment, TextOutput& output) {
  const Column files = table["file"];
  const std::vector<std::int64_t> indices = table["index"].integers();
  std::vector<std::pair<std::string, Column>> attributes;
  for (const auto& [name, column] : state_of(table).columns) {
    if (name == "file" || name == "index") continue;
    attributes.emplace_back(json_string(name == "lst_file" || name == "lst_index" ? name.substr(4) : name),
                            column);
  }
  std::deque<std::string> records;
  for (std::int64_t row = 0; row < table.size(); ++row) {
    std::string json;
    for (const auto& [key, column] : attributes) {
      if (const std::string cell = cell_as_json(column, row); !cell.empty())
        json += fmt::format("{}{}:{}", json.empty() ? '{' : ',', key, cell);
    }
    records.push_back(
        lst_record(indices[row], std::string(files.text(row)), json.empty() ? json : json + '}'));
  }
  const std::string& own_keys = state_of(table).own_keys;
  write_lst_records(output, comment + (own_keys.empty() ? "" : format_remark(own_keys_remark, own_keys)),
                    records);
}

void write_star_block(const std::string& name, const Table& table, bool as_loop, TextOutput& output) {
  const auto& columns = state_of(table).columns;
  std::vector<std::string_view> labels;
  for (const auto& [label, column] : columns) {
    if (label.empty() || label.find_first_of(" \t\r\n") != std::string::npos)
      throw FileError(output.path(), fmt::format("STAR cannot hold a column named {}", excerpt(label)));
    labels.push_back(label);
  }
  const auto value_of = [&](const Column& column, std::int64_t row) {
    const std::string_view cell = column.text(row);
    if (!holds_numbers(column)) return star_value(cell, output.path());
    return std::string(is_missing_cell(cell) ? "nan" : cell);
  };

  output.append(fmt::format("\ndata_{}\n\n", name));
  if (!as_loop && table.size() == 1) {
    for (const auto& [label, column] : columns)
      output.append(fmt::format("_{} {}\n", label, value_of(column, 0)));
    return;
  }
  output.append(star_loop_header(labels));
  for (std::int64_t row = 0; row < table.size() && !columns.empty(); ++row) {
    std::string line;
    for (const auto& [label, column] : columns) line += value_of(column, row) + ' ';
    line.back() = '\n';
    output.append(line);
  }
}

/// The rows come `last` in text whose messages count them.
void write_star(const Table& table, const std::string& remarks, bool last, TextOutput& output) {
  const TableState& state = state_of(table);
  output.append(star_remarks(remarks + (state.class_numbers.empty()
                                            ? ""
                                            : format_remark(class_numbers_remark, state.class_numbers))));
  const std::string version =
      state.version.empty() && has_block(table, "optics") ? "# version 30001" : state.version;
  const auto write = [&](const std::string& name, const Table& block, bool as_loop) {
    if (!version.empty()) output.append('\n' + version + '\n');
    write_star_block(name, block, as_loop, output);
  };
  for (std::size_t i = 0; i <= state.blocks.size(); ++i) {
    if (i == (last ? state.blocks.size() : state.blocks_before))
      write(state.block_name, table, last || state.is_loop);
    if (i == state.blocks.size()) break;
    const auto& [name, block] = state.blocks[i];
    write(name, block, state_of(block).is_loop);
  }
}

/// With the names that find its files from where it is written. `remarks` gets what a list needs for that.
Table named_for(const Table& table, const ListedPaths& output, std::string& remarks) {
  const auto& paths = state_of(table).paths;
  const ListedPaths here("table");
  std::vector<std::string> names;
  const Table renamed = rename_files(table, [&](const std::string& name) {
    const auto found = paths.contains(name) ? paths.at(name) : here.find(name);
    if (!found) return names.emplace_back(name);
    if (table.format() != TableFormat::csv) return names.emplace_back(output.list_name(name, *found));
    return is_same_file(output.find_from_list(name), found) ? name
                                                            : output.table_name(from_working_folder(*found));
  });
  if (table.format() != TableFormat::csv) remarks = home_remark_for(output, names, false);
  return renamed;
}

/// In the format that the path's extension stands for.
Table converted_for(const Table& table, const std::string& path) {
  const std::string extension = table_extension(path);
  refuse_other_table_formats(path);
  if (table.columns().empty()) refuse_table(table, "has no columns");
  return table.convert(extension == ".star"  ? TableFormat::star
                       : extension == ".lst" ? TableFormat::lst
                                             : TableFormat::csv);
}

void write_text(const Table& converted, TextOutput& output, const std::string& producer) {
  std::string remarks;
  const Table table = named_for(converted, ListedPaths(output.path()), remarks);
  const std::string extension = table_extension(output.path());
  if (table.format() == TableFormat::star) {
    write_star(table, remarks, false, output);
  } else if (table.format() == TableFormat::lst) {
    write_lst(table, signature_text(producer) + remarks, output);
  } else if (extension == ".json") {
    write_json(table, output);
  } else {
    write_csv(table, extension == ".tsv" ? '\t' : ',', output);
  }
}

std::vector<std::string> notes_of(const Table& converted, const std::string& path) {
  std::vector<std::string> notes = converted.notes();
  for (std::string& note : notes) note.insert(0, path + ": ");
  return notes;
}

}  // namespace

std::vector<std::string> write_table_text(const Table& table, TextOutput& output,
                                          const std::string& producer) {
  const Table converted = converted_for(table, output.path());
  write_text(converted, output, producer);
  return notes_of(converted, output.path());
}

void write_csv(const Table& table, char separator, TextOutput& output) {
  const auto& columns = state_of(table).columns;
  std::string line;
  for (const auto& [name, column] : columns) line += csv_text_cell(name) + separator;
  line.back() = '\n';
  output.append(line);
  for (std::int64_t row = 0; row < table.size(); ++row) {
    line.clear();
    for (const auto& [name, column] : columns) {
      const std::string_view cell = column.text(row);
      if (holds_numbers(column) || cell.empty()) {
        line += cell;
      } else {
        line += equal_ignoring_case(name, "file") ? csv_path_cell(std::string(cell)) : csv_text_cell(cell);
      }
      line += separator;
    }
    if (line.size() == columns.size()) line.insert(0, "NA");  // an empty row would be passed over
    line.back() = '\n';
    output.append(line);
  }
}

std::string from_working_folder(const std::string& path) {
  return std::filesystem::absolute(path).lexically_proximate(std::filesystem::current_path());
}

TextFile text_of(const Table& table) {
  const Table named = with_absolute_names(table);
  MemoryText output(state_of(table).name);
  if (table.format() == TableFormat::csv) write_csv(named, ',', output);
  if (table.format() == TableFormat::star) write_star(named, "", true, output);
  if (table.format() == TableFormat::lst) write_lst(named, "", output);
  std::size_t before_rows = output.text.size() - 1;
  for (std::int64_t row = 0; row < table.size(); ++row)
    before_rows = output.text.rfind('\n', before_rows - 1);
  return {output.path(), std::move(output.text), before_rows + 1};
}

std::shared_ptr<const ImageList> list_of(const Table& table) {
  if (table.format() == TableFormat::star) return std::make_shared<StarList>(text_of(table));
  return std::make_shared<LstList>(text_of(table));
}

}  // namespace detail

std::vector<std::string> write_table(const Table& table, const std::string& path,
                                     const WriteOptions& options) {
  using namespace detail;
  const Table converted = converted_for(table, path);
  if (output_format_of(path) == OutputFormat::hdf5) {
    std::string remarks;
    const Hdf5TableOutput output(
        path, {.in_place = options.in_place, .force = options.force, .producer = table_producer});
    add_dataset(output.stage(named_for(converted, ListedPaths(path), remarks)));
  } else {
    OutputFile file(path);
    if (converted.format() == TableFormat::star) file.append(signature_comment(table_producer));
    write_text(converted, file, table_producer);
    file.commit();
  }
  return notes_of(converted, path);
}

}  // namespace imgcache
