#include "io/pose_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "core/angles.hpp"
#include "io/csv_table.hpp"
#include "io/image_finder.hpp"
#include "io/joined_reader.hpp"

namespace imgcache::detail {
namespace {

constexpr std::array<std::string_view, 8> pose_columns = {"image",     "alpha",  "tx",    "ty",
                                                          "reference", "mirror", "score", "status"};
constexpr auto required_pose_columns = std::span(pose_columns).first<4>();

/// As spreadsheets, R and pandas write an empty cell.
bool is_absent(std::string_view cell) {
  return cell.empty() || equal_ignoring_case(cell, "NA") || equal_ignoring_case(cell, "NaN");
}

}  // namespace

PoseTable::PoseTable(const std::string& path, std::optional<double> pixel_size) {
  const InputFile file(path);
  if (!CsvTable::has_header(TextFile::beginning_of(file).value_or(""), required_pose_columns))
    list_ = read_image_list(file);
  if (list_) {
    text_ = {list_, &list_->text()};
    files_ = list_->files();
    rows_.reserve(list_->size());
    for (std::int64_t row = 0; row < list_->size(); ++row) {
      const ListedImage image = list_->image(row);
      rows_.push_back({.image = row,
                       .assignment = list_->assignment(row, pixel_size),
                       .file = image.file,
                       .index = std::max(image.number, 0)});
    }
  } else {
    text_ = std::make_shared<TextFile>(file);
    read_csv();
    keep_best_rows();
  }
  if (rows_.empty()) throw FileError(path, "has no rows");
}

void PoseTable::read_csv() {
  CsvTable csv(*text_, required_pose_columns);
  std::array<std::optional<std::size_t>, pose_columns.size()> columns;
  std::ranges::transform(pose_columns, columns.begin(), [&](auto name) { return csv.column(name); });
  const auto [image, alpha, tx, ty, reference, mirror, score, status] = columns;
  constexpr std::size_t absent = SIZE_MAX;
  const std::size_t file = csv.column("file").value_or(absent);
  const std::size_t index = csv.column("index").value_or(absent);
  const bool names_files = file != absent && index != absent;
  if (!mirror) notes_.emplace_back("there is no column 'mirror', so no pose is mirrored");
  for (std::size_t column = 0; column < csv.columns().size(); ++column) {
    if (std::ranges::find(columns, column) != columns.end() || csv.columns()[column].empty()) continue;
    if (names_files && (column == file || column == index)) continue;
    other_columns_.push_back(csv.columns()[column]);
  }

  while (csv.next_row()) {
    PoseRow& row = rows_.emplace_back(PoseRow{.image = csv.whole_number(*image), .place = csv.place()});
    if (row.image < 0) fail(row, "the image's number is negative");
    if (names_files) read_origin(csv, file, index, row);
    const bool ok = equal_ignoring_case(csv.cell(status), "ok");
    const bool no_pose = is_absent(csv.cell(alpha)) && is_absent(csv.cell(tx)) && is_absent(csv.cell(ty));
    if (!ok && !no_pose && !is_absent(csv.cell(status))) {
      fail(row, fmt::format("the status is {}, but there is a pose; write ok, or empty the pose's cells",
                            excerpt(csv.cell(status))));
    }
    row.failed = !ok && no_pose;
    if (row.failed) continue;

    row.assignment.pose = {wrap_degrees(csv.number(*alpha)), csv.number(*tx), csv.number(*ty),
                           mirror && csv.flag(*mirror)};
    if (!is_absent(csv.cell(score))) row.assignment.score = csv.number(*score);
    if (is_absent(csv.cell(reference))) continue;
    if (const std::int64_t number = csv.whole_number(*reference); number >= 0)
      row.assignment.reference = number;
  }
}

void PoseTable::read_origin(const CsvTable& csv, std::size_t file, std::size_t index, PoseRow& row) {
  const auto [named, is_new] = csv_files_.try_emplace(csv.text(file), std::ssize(files_));
  if (named->first.empty()) fail(row, "the file's name is empty");
  if (is_new) files_.emplace_back(named->first);
  row.file = named->second;
  row.index = csv.whole_number(index);
  if (row.index < 0) fail(row, "the index is negative");
}

void PoseTable::keep_best_rows() {
  if (std::ranges::adjacent_find(rows_, std::greater_equal(), &PoseRow::image) == rows_.end()) return;
  // Tables that were joined may use one number for images of different files.
  std::map<std::tuple<std::int64_t, std::int32_t, std::int64_t>, std::size_t> places;
  std::size_t kept = 0;
  for (const PoseRow& row : rows_) {
    const auto [found, is_new] = places.try_emplace({row.image, row.file, row.index}, kept);
    PoseRow& best = rows_[found->second];
    if (is_new) ++kept;
    if (is_new || best.failed || row.assignment.score > best.assignment.score) best = row;
  }
  if (kept < rows_.size())
    notes_.emplace_back("where an image has several rows, that of the highest score is used");
  rows_.resize(kept);
}

PoseTable::Places PoseTable::find_in(const Reader& stack, const std::string& stack_path) const {
  Places places;
  std::optional<ImageFinder> finder;
  if (!files_.empty()) finder.emplace(stack, stack_path, path(), files_);
  if (finder && !list_ && !finder->knows_any()) {
    finder.reset();
    places.note =
        fmt::format("its files, such as {}, are not those of {}, so its rows go by the column image",
                    excerpt(files_[0]), stack_path);
  }
  // An input without rows would shift the numbers of all that follow it.
  if (const JoinedReader* joined = finder ? nullptr : as_joined(&stack)) {
    for (std::size_t part = 0; part < joined->parts(); ++part) {
      if (joined->part(part).member != nullptr) continue;
      throw FileError(path(), fmt::format("its image numbers cannot be followed, as {} has an unknown count",
                                          joined->part(part).path));
    }
  }
  places.positions.reserve(rows_.size());
  for (const PoseRow& row : rows_) {
    const auto position = finder ? finder->take(row.file, row.index, list_ ? -1 : row.image)
                                 : position_of_number(stack, row.image);
    if (!position && !finder) fail(row, fmt::format("{} has no image {}", stack_path, row.image));
    if (!position && !finder->is_skipped(row.file)) {
      fail(row,
           fmt::format("this image of {} is not among those of {}", excerpt(files_[row.file]), stack_path));
    }
    places.positions.push_back(position);
  }
  return places;
}

void PoseTable::fail(const PoseRow& row, const std::string& cause) const {
  if (list_) list_->fail(row.image, cause);
  text_->fail(row.place, cause);
}

}  // namespace imgcache::detail
