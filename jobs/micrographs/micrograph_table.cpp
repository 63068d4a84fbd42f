#include "micrographs/micrograph_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "io/lists/star_list.hpp"
#include "io/signature.hpp"
#include "tables/image_table.hpp"
#include "tables/list_writer.hpp"
#include "tables/star_columns.hpp"
#include "tables/table_state.hpp"

namespace imgcache::jobs {
namespace {

constexpr const char* group_number_label = "rlnOpticsGroup";
constexpr const char* group_name_label = "rlnOpticsGroupName";

constexpr std::array labels_of_files = {movie_label,
                                        micrograph_label,
                                        unweighted_label,
                                        trajectory_label,
                                        spectrum_label,
                                        "rlnCtfImage",
                                        "rlnMtfFileName",
                                        "rlnMicrographGainName",
                                        "rlnMicrographDefectFile",
                                        "rlnMicrographCoordinates"};

/// A name whose file is not found stays as it is.
Column named_from_here(const Column& column, const detail::ListedPaths& paths) {
  std::vector<std::string> names = column.texts();
  for (std::string& name : names) {
    const std::string_view file = detail::file_in_star_name(name);
    const auto found = file.empty() ? std::nullopt : paths.find(file);
    if (!found || *found == file) continue;
    const std::string relative = detail::from_working_folder(*found);
    name.replace(file.data() - name.data(), file.size(), relative.starts_with("../") ? *found : relative);
  }
  return names;
}

/// gather_optics() counts groups as they come, and this gives them the numbers that the rows had.
Table with_group_numbers(Table table, const std::vector<std::int64_t>& numbers) {
  const std::vector<std::int64_t> counted = table[group_number_label].integers();
  std::map<std::int64_t, std::int64_t> row_of_number;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (row_of_number.emplace(numbers[i], counted[i] - 1).first->second != counted[i] - 1) return table;
  }
  std::vector<std::int64_t> kept;
  std::vector<std::int64_t> rows;
  for (const auto& [number, row] : row_of_number) {
    kept.push_back(number);
    rows.push_back(row);
  }
  Table optics = table.block("optics").select(rows);
  optics.set(group_number_label, kept);
  table.set_block("optics", optics);
  table.set(group_number_label, numbers);
  return table;
}

bool file_has_table(const std::string& path, std::string_view text) {
  try {
    return detail::without_signature(detail::TextFile(detail::InputFile(path)).text()) == text;
  } catch (const FileError&) {
    return false;
  }
}

}  // namespace

MicrographTable MicrographTable::read(const std::string& path) {
  detail::TextFile text{detail::InputFile(path)};
  const detail::ListedPaths paths = detail::paths_of_list(text);
  try {
    const Table stored = detail::parse_table(std::move(text), TableFormat::star, path);
    MicrographTable table{detail::flatten_optics(stored)};
    if (detail::has_block(stored, "optics")) table.optics_labels = stored.block("optics").columns();
    for (const char* label : labels_of_files) {
      if (!table.rows.contains(label)) continue;
      const Column names = table.rows[label];
      std::vector<std::string_view> files;
      for (std::int64_t row = 0; row < names.size(); ++row)
        files.push_back(detail::file_in_star_name(names.text(row)));
      if (const auto note = table.notes.empty() ? paths.note_hidden(files) : std::nullopt)
        table.notes.push_back(*note);
      table.rows.set(label, named_from_here(names, paths));
    }
    if (table.rows.contains(movie_label) && table.rows.contains(micrograph_label)) {
      // The search for a movie that is gone may end at its sum, which has its name and lies beside the table.
      std::vector<std::string> movies = table.rows[movie_label].texts();
      for (std::int64_t row = 0; row < stored.size(); ++row) {
        if (movies[row] == table.rows[micrograph_label].text(row))
          movies[row] = stored[movie_label].text(row);
      }
      table.rows.set(movie_label, movies);
    }
    if (table.rows.contains(group_number_label)) table.rows[group_number_label].integers();  // refuses others
    return table;
  } catch (const InvalidArgument& error) {
    const std::string cause = error.what();
    throw FileError(path, cause.starts_with(path + ": ") ? cause.substr(path.size() + 2) : cause);
  }
}

MicrographTable MicrographTable::join(std::vector<MicrographTable> parts) {
  MicrographTable all;
  std::vector<Table> tables;
  for (MicrographTable& part : parts) {
    const std::int64_t size = part.rows.size();
    if (!part.rows.contains(group_number_label))
      part.rows.set(group_number_label, detail::repeat_cell("1", size));
    if (!part.rows.contains(group_name_label)) {
      std::vector<std::string> names = part.rows[group_number_label].texts();
      for (std::string& name : names) name.insert(0, "opticsGroup");
      part.set_optics(group_name_label, names);
    }
    Table& table = tables.emplace_back(part.rows);
    for (const std::string& label : part.rows.columns()) {
      const auto lacks = [&](const MicrographTable& other) { return !other.rows.contains(label); };
      const bool has_no_neutral = label.ends_with("PixelSize") || label.starts_with("rlnDefocus");
      if (has_no_neutral && std::ranges::any_of(parts, lacks)) table.erase(label);
    }
    std::ranges::copy(part.optics_labels, std::back_inserter(all.optics_labels));
  }
  all.rows = concatenate(tables);
  return all;
}

void MicrographTable::set_optics(const std::string& label, const Column& values) {
  rows.set(label, values);
  if (std::ranges::count(optics_labels, label) == 0) optics_labels.push_back(label);
}

Table MicrographTable::grouped() const {
  const Table table =
      with_group_numbers(detail::gather_optics(rows, optics_labels), rows[group_number_label].integers());
  return detail::changed(table, [](detail::TableState& state) {
    state.block_name = "micrographs";
    state.is_loop = true;
  });
}

std::string home_remark(const Table& table, const std::string& path) {
  std::vector<std::string> files;
  for (const char* label : labels_of_files) {
    if (!table.contains(label)) continue;
    for (const std::string& name : table[label].texts()) files.emplace_back(detail::file_in_star_name(name));
  }
  return detail::star_remarks(detail::home_remark_for(detail::ListedPaths(path), files, false));
}

MicrographOutput::MicrographOutput(Outputs& outputs, std::string path, std::string producer,
                                   bool may_be_current)
    : outputs_(outputs),
      path_(std::move(path)),
      producer_(std::move(producer)),
      file_(may_be_current ? nullptr : &outputs.poses(path_)) {}

bool MicrographOutput::write(const Table& table) {
  return write_text([&](detail::TextOutput& text) {
    if (detail::table_extension(path_) == ".star") text.append(home_remark(table, path_));
    detail::write_table_text(table, text, producer_);
  });
}

bool MicrographOutput::write_text(const std::function<void(detail::TextOutput&)>& fill) {
  if (file_ != nullptr) {
    fill(*file_);
    return true;
  }
  detail::MemoryText text(path_);
  fill(text);
  if (file_has_table(path_, text.text)) return false;
  outputs_.poses(path_).append(text.text);
  return true;
}

}  // namespace imgcache::jobs
