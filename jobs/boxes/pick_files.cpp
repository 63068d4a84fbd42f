#include "boxes/pick_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <imgcache/core/interruption.hpp>

#include "io/file/file_name.hpp"
#include "io/lists/star_list.hpp"
#include "micrographs/micrograph_list.hpp"
#include "tables/csv.hpp"
#include "tables/hdf5_table.hpp"
#include "tables/table_state.hpp"

namespace imgcache::jobs {
namespace {

namespace fs = std::filesystem;
using detail::ListedPaths;

constexpr const char* coordinates_label = "rlnMicrographCoordinates";

/// The first image of a file is also the file without a number.
std::string key_of_micrograph(const Micrograph& micrograph) {
  const auto [file, dataset] = detail::split_file_name(micrograph.file);
  return fmt::format("{}@{}{}", micrograph.number.value_or(0), fs::path(file).stem().string(), dataset);
}

/// How many of the last folders two paths share.
std::int64_t shared_folders(const std::string& a, const std::string& b) {
  std::int64_t count = 0;
  for (fs::path one = fs::path(a).parent_path(), other = fs::path(b).parent_path();
       one.has_filename() && one.filename() == other.filename();
       one = one.parent_path(), other = other.parent_path())
    ++count;
  return count;
}

/// "a_1_autopick.star" may be about a_1_autopick, a_1 or a.
std::vector<std::string> possible_stems(const std::string& coordinates) {
  std::vector<std::string> stems;
  const std::string name = fs::path(coordinates).stem();
  for (std::size_t end = name.size(); end != std::string::npos && end > 0;
       end = name.find_last_of("_.", end - 1))
    stems.push_back(name.substr(0, end));
  // Only words are suffixes: a_1 is another micrograph than a.
  const auto loses_a_digit = [&](const std::string& stem) {
    const std::size_t after = stem.size() + 1;
    return after < name.size() && name[after] >= '0' && name[after] <= '9';
  };
  stems.erase(std::ranges::find_if(stems, loses_a_digit), stems.end());
  return stems;
}

std::optional<std::string> micrograph_beside(const std::string& coordinates) {
  for (const std::string& stem : possible_stems(coordinates)) {
    for (const char* extension : {".mrc", ".tif", ".tiff", ".hdf"}) {
      const fs::path path = fs::path(coordinates).replace_filename(stem + extension);
      if (std::error_code ignored; fs::exists(path, ignored)) return path;
    }
  }
  return std::nullopt;
}

/// Gives a table that names no micrographs the one that it is about.
void name_micrographs(Table& table, const std::string& path, const GivenMicrographs& given, bool is_alone) {
  if (table.contains(image_number_label) && !given.path().empty()) {
    table.set(micrograph_label, renamed_cells(table[image_number_label], [&](const std::string& number) {
                if (auto name = given.numbered(std::stoll(number))) return *name;
                throw FileError(path, fmt::format("has image {}, but {} has none", number, given.path()));
              }));
    return table.erase(image_number_label);
  }
  auto name = given.path().empty() ? micrograph_beside(path) : given.named_by(path);
  if (!name && is_alone && given.table().rows.size() == 1)
    name = given.table().rows[micrograph_label].text(0);
  if (table.contains(image_number_label)) name.reset();
  if (!name && table.size() > 0) {
    throw FileError(path,
                    given.path().empty()
                        ? "does not name its micrographs; give --micrographs, with their STAR file"
                        : fmt::format("names no micrograph, and its own name is not that of just one in {}",
                                      given.path()));
  }
  table.set(micrograph_label, detail::repeat_cell(name.value_or(""), table.size()));
}

Table read_coordinates(PickText text, const std::string& path) {
  if (!text.is_star) return read_csv_picks(text.text.value());
  return detail::parse_table(std::move(text.text.value()), TableFormat::star, path);
}

void require_coordinates(const Table& table, const std::string& path) {
  if (table.size() == 0 || (table.contains(coordinate_x_label) && table.contains(coordinate_y_label))) return;
  throw FileError(path, fmt::format("has no columns {} and {}, so it holds no picks{}", coordinate_x_label,
                                    coordinate_y_label,
                                    table.contains(micrograph_label) && !table.contains("rlnImageName")
                                        ? "; a list of micrographs goes with --micrographs"
                                        : ""));
}

/// RELION writes a block without a table for a micrograph without picks.
bool is_empty_star(const PickText& text) {
  return text.is_star && detail::read_star_tables(text.text.value()).empty();
}

/// RELION's list of a coordinate file for each micrograph.
Table read_listed_coordinates(const Table& list, const ListedPaths& paths, const std::string& path,
                              ReadFiles& read) {
  const Column micrographs = list[micrograph_label];
  const Column files = list[coordinates_label];
  std::vector<Table> parts;
  for (std::int64_t row = 0; row < list.size(); ++row) {
    Interruption::check();
    const auto found = paths.find(files.text(row));
    if (!found)
      throw FileError(path, fmt::format("row {}: cannot find {}", row + 1, detail::excerpt(files.text(row))));
    read.add(*found);
    PickText text(*found);
    if (is_empty_star(text)) continue;
    Table part = read_coordinates(std::move(text), *found);
    require_coordinates(part, *found);
    if (part.size() == 0) continue;
    part.set(micrograph_label, detail::repeat_cell(micrographs.text(row), part.size()));
    parts.push_back(part);
  }
  return parts.empty() ? Table(TableFormat::star) : concatenate(parts);
}

}  // namespace

Column renamed_cells(const Column& column, const std::function<std::string(const std::string&)>& rename) {
  std::map<std::string_view, std::string> names;
  detail::ColumnState cells;
  for (std::int64_t row = 0; row < column.size(); ++row) {
    const auto [place, is_new] = names.try_emplace(column.text(row));
    if (is_new) place->second = rename(std::string(place->first));
    cells.add(place->second);
  }
  return detail::make_column(std::move(cells), Column::Type::text);
}

void ReadFiles::add(const std::string& path) {
  const auto [file, dataset] = detail::split_file_name(path);
  paths.push_back(file);
  // Other datasets may be added to its file.
  if (dataset.empty())
    claims.push_back(std::make_shared<detail::FileInUse>(detail::InputFile(file).identity()));
}

GivenMicrographs::GivenMicrographs(std::string path, ReadFiles& read) : path_(std::move(path)) {
  if (path_.empty()) return;
  read.add(path_);
  is_list_ = detail::list_format_of(detail::InputFile(read.paths.back())) == detail::ListFormat::star;
  if (is_list_) {
    table_ = MicrographTable::read(path_);
    if (!table_.rows.contains(micrograph_label))
      throw FileError(path_, fmt::format("has no column {}", micrograph_label));
    if (table_.rows.contains(coordinate_x_label)) throw FileError(path_, "lists particles, not micrographs");
  } else {
    table_.rows.set(micrograph_label, std::vector{path_});
  }
  const Column names = table_.rows[micrograph_label];
  for (std::int64_t row = 0; row < names.size(); ++row)
    rows_.emplace(key_of_micrograph(micrograph_named(names.text(row))), row);
}

std::optional<std::int64_t> GivenMicrographs::nearest(const std::string& key, const std::string& path) const {
  std::optional<std::int64_t> best;
  std::int64_t most = -1;
  for (auto [each, end] = rows_.equal_range(key); each != end; ++each) {
    const std::string file = micrograph_named(table_.rows[micrograph_label].text(each->second)).file;
    if (detail::is_same_file(file, path)) return each->second;
    const std::int64_t shared = shared_folders(file, path);
    if (shared >= most) best = shared > most ? std::optional(each->second) : std::nullopt;
    most = std::max(most, shared);
  }
  return best;
}

std::optional<std::int64_t> GivenMicrographs::row_of(std::string_view name) const {
  const Micrograph wanted = micrograph_named(name);
  return nearest(key_of_micrograph(wanted), wanted.file);
}

std::optional<std::string> GivenMicrographs::named_by(const std::string& coordinates) const {
  for (const std::string& stem : possible_stems(coordinates)) {
    if (!rows_.contains("0@" + stem)) continue;
    const auto row = nearest("0@" + stem, coordinates);
    return row ? std::optional(std::string(table_.rows[micrograph_label].text(*row))) : std::nullopt;
  }
  return std::nullopt;
}

std::optional<std::string> GivenMicrographs::numbered(std::int64_t image) const {
  if (image < 0 || (is_list_ && image >= table_.rows.size())) return std::nullopt;
  return is_list_ ? std::string(table_.rows[micrograph_label].text(image))
                  : fmt::format("{}@{}", image + 1, path_);
}

PickText::PickText(const std::string& path) : text(detail::read_hdf5_table(path)) {
  if (text) return;
  const detail::InputFile file(path);
  if (!detail::TextFile::beginning_of(file))
    throw FileError(path, "is no table of picks in CSV, JSON or STAR, which --box needs; text must be UTF-8");
  text.emplace(file);
  if (detail::is_json_table(text->text())) {
    text->replace_text(detail::json_table_as_csv(*text));
  } else {
    is_star = detail::list_format_of(file) == detail::ListFormat::star;
  }
}

PickText::PickText(const Table& table)
    : text(detail::text_of(table)), is_star(table.format() == TableFormat::star) {}

bool holds_picks(const std::string& path) {
  try {
    const auto dataset = detail::read_hdf5_table(path);
    const std::string start = dataset ? std::string(dataset->text().substr(0, 4_KiB))
                                      : detail::TextFile::beginning_of(detail::InputFile(path)).value_or("");
    const auto has = [&](std::string_view word) { return start.find(word) != std::string::npos; };
    if (detail::is_json_table(start)) return has(R"("x")") && has(R"("y")");
    return has(coordinate_x_label) || has(coordinates_label) || has_picks_header(start);
  } catch (const Error&) {
    return false;
  }
}

std::string micrograph_from_here(std::string name, const ListedPaths& paths, bool of_csv) {
  const std::string_view file = detail::file_in_star_name(name);
  const std::vector<std::string> all = of_csv ? paths.find_all(file) : std::vector<std::string>();
  const auto found = !all.empty() ? all[0] : paths.find(file);
  if (file.empty() || !found || *found == file) return name;
  const std::string relative = detail::from_working_folder(*found);
  return name.replace(
      file.data() - name.data(), file.size(),
      relative.starts_with("../") ? fs::absolute(*found).lexically_normal().string() : relative);
}

Table read_picks(PickText text, const GivenMicrographs& given, bool is_alone, ReadFiles& read) {
  if (is_empty_star(text)) return Table(TableFormat::star);
  const std::string path = text.text.value().path();
  const bool is_star = text.is_star;
  const ListedPaths paths = is_star ? detail::paths_of_list(text.text.value()) : ListedPaths(path);
  Table table = read_coordinates(std::move(text), path);
  if (table.contains(coordinates_label) && table.contains(micrograph_label) &&
      !table.contains(coordinate_x_label))
    table = read_listed_coordinates(table, paths, path, read);
  require_coordinates(table, path);
  if (!table.contains(micrograph_label)) {
    name_micrographs(table, path, given, is_alone);
    return table;
  }
  table.set(micrograph_label, renamed_cells(table[micrograph_label], [&](const std::string& name) {
              return micrograph_from_here(name, paths, !is_star);
            }));
  return table;
}

}  // namespace imgcache::jobs
