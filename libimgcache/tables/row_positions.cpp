#include "tables/row_positions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/pose_algebra.hpp"
#include "io/file/file_name.hpp"
#include "tables/image_finder.hpp"

namespace imgcache::detail {
namespace {

using Positions = std::vector<std::optional<std::int64_t>>;

/// The command reads tables from files, and a program has them in memory.
const char* by_position_option(const PoseTable& table) {
  return table.is_in_a_file() ? "--by-position" : "by_position=True";
}
const char* tiff_rows_option(const PoseTable& table) {
  return table.is_in_a_file() ? "--tiff-rows" : "the stack tiff_rows";
}

std::vector<ImageFinder::TableFile> files_of(const ImageList& list) {
  const ListedPaths paths = list.paths();
  std::vector<ImageFinder::TableFile> wanted;
  for (const std::string_view name : list.files()) wanted.push_back({{std::string(name)}, paths.find(name)});
  return wanted;
}

class RowFinder {
 public:
  RowFinder(const PoseTable& table, const Reader& stack, const std::string& stack_path,
            const OpenOptions& options)
      : table_(table), stack_(stack), stack_path_(stack_path), options_(options), paths_(table.path()) {}

  Positions by_file() {
    ImageFinder finder(stack_, stack_path_, wanted_files(), options_);
    Positions positions;
    for (const PoseRow& row : table_.rows()) {
      const auto position = finder.knows(row.file)
                                ? finder.take(row.file, row.index, table_.list() ? -1 : row.image)
                                : through_list(row);
      if (!position && !finder.is_skipped(row.file)) refuse(row, finder.has_changed(row.file));
      positions.push_back(position);
    }
    return positions;
  }

  Positions by_number() const {
    const std::vector<StackPart> parts = parts_of(stack_, stack_path_);
    // An input without rows would shift the numbers of all that follow it.
    if (const auto skipped = std::ranges::find(parts, 0, &StackPart::count); skipped != parts.end()) {
      throw FileError(
          table_.path(),
          fmt::format("its image numbers cannot be followed, as {} has an unknown count", skipped->path));
    }
    if (parts.size() > 1 && table_.joins_overlapping_tables()) {
      throw FileError(table_.path(),
                      "joins tables that use the same image numbers, and name no files; add the column file");
    }
    Positions positions;
    for (const PoseRow& row : table_.rows()) {
      positions.push_back(position_of_number(stack_, row.image));
      if (!positions.back()) table_.fail(row, fmt::format("{} has no image {}", stack_path_, row.image));
    }
    return positions;
  }

  /// A row's position in its own stack is that in this one, which must have as many images.
  Positions by_position() const {
    const std::int64_t count = stack_.info().count;
    const std::vector<PoseRow>& rows = table_.rows();
    const std::optional<FoundFile> only = table_.files().size() == 1 ? find(0) : std::nullopt;
    // A list is a stack itself. With rows left out, it may still be about all of one file.
    const bool by_index = only && (!table_.list() || std::ssize(rows) != count);
    Positions positions;
    std::set<std::int64_t> distinct;
    for (const PoseRow& row : rows) {
      positions.push_back(by_index ? position_of_number(*only->reader, row.index) : row.image);
      if (!positions.back()) refuse(row, true);
      if (!distinct.insert(*positions.back()).second && !by_index)
        table_.fail(row, fmt::format("another file's image has this number too, so {} cannot place it",
                                     by_position_option(table_)));
    }
    const std::int64_t least = *distinct.rbegin() + 1;
    const std::optional<std::int64_t> known =
        by_index ? only->reader->info().count : own_count(least == std::ssize(distinct));
    if (count < least || (count != least && count != known.value_or(count))) {
      throw FileError(
          table_.path(),
          fmt::format("is about a stack of {} images, but {} has {}, and {} needs as many",
                      std::max(least, known.value_or(0)), stack_path_, count, by_position_option(table_)));
    }
    return positions;
  }

  /// How that TIFF file of the table is read by default, if it can be found.
  std::optional<TiffRows> usual_rows(std::int32_t file) {
    const auto [place, is_new] = usual_rows_.try_emplace(file);
    if (const auto found = is_new ? find(file) : std::nullopt)
      place->second = found->reader->info().tiff_rows;
    return place->second;
  }

  /// Whether that file of the table is a list, whose images were looked for.
  bool has_followed(std::int32_t file) const { return followed_.contains(file); }

 private:
  struct FollowedList {
    std::shared_ptr<const ImageList> list;
    ImageFinder finder;
  };

  std::vector<ImageFinder::TableFile> wanted_files() const {
    if (table_.list()) return files_of(*table_.list());
    std::vector<ImageFinder::TableFile> wanted;
    for (const NamedFile& file : table_.files()) {
      const std::vector<std::string> paths = paths_.find_all(file.name);
      wanted.push_back({file, paths.empty() ? std::nullopt : std::optional(paths[0])});
    }
    return wanted;
  }

  std::optional<FoundFile> find(std::size_t file) const {
    if (!table_.list()) return find_file(table_.files()[file], paths_, options_);
    const auto path = table_.list()->paths().find(table_.files()[file].name);
    return path ? find_file({*path}, ListedPaths("."), options_) : std::nullopt;
  }

  /// Of the stack that the table is about, as far as its files or its lack of gaps tell.
  std::optional<std::int64_t> own_count(bool gapless) const {
    const std::int64_t rows = std::ssize(table_.rows());
    if (table_.list()) return rows;
    std::int64_t count = 0;
    for (std::size_t file = 0; file < table_.files().size(); ++file) {
      const auto found = find(file);
      if (!found) return gapless ? std::optional(rows) : std::nullopt;
      count += found->reader->info().count;
    }
    return count;
  }

  /// A row about an image of a list is about the image that the list names there.
  std::optional<std::int64_t> through_list(const PoseRow& row) {
    const auto [place, is_new] = followed_.try_emplace(row.file);
    std::optional<FollowedList>& followed = place->second;
    if (const auto found = is_new ? find(row.file) : std::nullopt; found && found->reader->list()) {
      const auto list = found->reader->list();
      followed.emplace(FollowedList{list, ImageFinder(stack_, stack_path_, files_of(*list), options_)});
    }
    if (!followed || row.index >= followed->list->size()) return std::nullopt;
    const ListedImage image = followed->list->image(row.index);
    return followed->finder.take(image.file, std::max(image.number, 0));
  }

  [[noreturn]] void refuse(const PoseRow& row, bool changed) const {
    const std::string& named = table_.files()[row.file].name;
    const auto found = table_.list() ? table_.list()->paths().find(named) : paths_.find_from_list(named);
    // The same name may mean two files.
    const std::string name = named == stack_path_ && found && !changed ? *found : excerpt(named);
    table_.fail(row, fmt::format("{}; {} applies the table to any stack of its count",
                                 changed ? name + " has other images than when this row was written, or is "
                                                  "read with another slice or other axes"
                                         : fmt::format("this image of {} is not among those of {}", name,
                                                       stack_path_),
                                 by_position_option(table_)));
  }

  const PoseTable& table_;
  const Reader& stack_;
  const std::string& stack_path_;
  const OpenOptions& options_;
  ListedPaths paths_;
  std::map<std::int32_t, std::optional<FollowedList>> followed_;  ///< by the table's files
  std::map<std::int32_t, std::optional<TiffRows>> usual_rows_;
};

bool names_tiff(const PoseTable& table, const PoseRow& row) {
  return !table.files().empty() && lower_case_extension(table.files()[row.file].name).starts_with(".tif");
}

/// That in which a row's image was read. A list says so of any file, but it matters only for TIFF.
std::optional<TiffRows> stated_rows(const PoseTable& table, const PoseRow& row, bool by_position) {
  if (!table.list()) return row.tiff_rows;
  return by_position && !names_tiff(table, row) ? std::nullopt : std::optional(TiffRows::bottom);
}

/// For a row about a TIFF file that is applied to a stack of another format. That may hold the rows as the
/// table has them, or as the TIFF file usually gives them.
bool is_for_other_rows(const PoseTable& table, const PoseRow& row, RowFinder& finder,
                       const std::string& stack_path, const OpenOptions& options) {
  if (!names_tiff(table, row)) return false;
  const TiffRows stated = stated_rows(table, row, true).value_or(TiffRows::bottom);
  if (options.tiff_rows) return *options.tiff_rows != stated;
  if (finder.usual_rows(row.file).value_or(TiffRows::top) == stated) return false;
  table.fail(row, fmt::format("this is about {} read with the {} row first; give {} top or bottom, to "
                              "say which of its rows comes first in {}",
                              excerpt(table.files()[row.file].name), to_string(stated),
                              tiff_rows_option(table), stack_path));
}

RowPositions order_found_rows(const PoseTable& table, const Reader& stack, const std::string& stack_path,
                              const OpenOptions& options, bool by_position, const Positions& positions,
                              RowFinder& finder) {
  RowPositions found{.ny = stack.info().shape.ny};
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const PoseRow& row = table.rows()[i];
    RowPositions::Place& place = found.places.emplace_back(RowPositions::Place{positions[i]});
    if (!place.position) continue;
    const std::optional<TiffRows> of_tiff = tiff_rows_at(stack, *place.position);
    if (!of_tiff) {
      place.other_row_order = by_position && is_for_other_rows(table, row, finder, stack_path, options);
      continue;
    }
    const TiffRows read = *of_tiff;
    const auto stated =
        finder.has_followed(row.file) ? TiffRows::bottom : stated_rows(table, row, by_position);
    place.other_row_order = stated.value_or(read) != read;
    if (options.tiff_rows) continue;
    // Another TIFF file may hold the same picture, or the same array.
    if (place.other_row_order && (by_position || table.files().empty()) && !table.list()) {
      table.fail(
          row,
          fmt::format("this is about a TIFF file read with the {} row first, but {} is read with the {} row; "
                      "give {} to say how to read it",
                      to_string(read == TiffRows::top ? TiffRows::bottom : TiffRows::top), stack_path,
                      to_string(read), tiff_rows_option(table)));
    }
    if (stated || read != TiffRows::top) continue;
    const bool is_about_tiff = by_position ? names_tiff(table, row) : !table.files().empty();
    if (table.has_our_columns() && (!table.has_tiff_rows() || is_about_tiff)) {
      throw FileError(table.path(),
                      fmt::format("does not say in which order the rows of {0} were read; give {1} bottom if "
                                  "imgcache 0.1.0 made it from this file, and otherwise {1} top",
                                  stack_path, tiff_rows_option(table)));
    }
    if (!found.note && table.files().empty())
      found.note =
          fmt::format("is applied to {} with y running down from the top row; {} bottom reverses that",
                      stack_path, tiff_rows_option(table));
  }
  return found;
}

}  // namespace

Assignment RowPositions::assignment(const PoseTable& table, std::size_t row) const {
  Assignment assignment = table.rows()[row].assignment;
  if (assignment.pose && places[row].other_row_order)
    assignment.pose = in_other_row_order(*assignment.pose, ny);
  return assignment;
}

RowPositions find_rows(const PoseTable& table, const Reader& stack, const std::string& stack_path,
                       const OpenOptions& options, bool by_position) {
  RowFinder finder(table, stack, stack_path, options);
  const Positions positions = table.files().empty() ? finder.by_number()
                              : by_position         ? finder.by_position()
                                                    : finder.by_file();
  return order_found_rows(table, stack, stack_path, options, by_position, positions, finder);
}

RowPositions order_rows(const PoseTable& table, const Reader& stack, const std::string& stack_path,
                        const OpenOptions& options, bool by_position, const Positions& positions) {
  RowFinder finder(table, stack, stack_path, options);
  return order_found_rows(table, stack, stack_path, options, by_position, positions, finder);
}

}  // namespace imgcache::detail
