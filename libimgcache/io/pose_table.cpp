#include "io/pose_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "core/angles.hpp"
#include "io/csv_table.hpp"
#include "io/image_finder.hpp"

namespace imgcache::detail {
namespace {

constexpr std::array<std::string_view, 8> pose_columns = {"image",     "alpha",  "tx",    "ty",
                                                          "reference", "mirror", "score", "status"};
constexpr std::size_t required_pose_columns = 4;

/// As spreadsheets, R and pandas write an empty cell.
bool is_absent(std::string_view cell) {
  return cell.empty() || equal_ignoring_case(cell, "NA") || equal_ignoring_case(cell, "NaN");
}

}  // namespace

PoseTable::PoseTable(const std::string& path, std::optional<double> pixel_size) {
  const InputFile file(path);
  list_ = read_image_list(file);
  if (list_) {
    text_ = {list_, &list_->text()};
    rows_.reserve(list_->size());
    for (std::int64_t row = 0; row < list_->size(); ++row) {
      rows_.push_back({.image = row, .assignment = list_->assignment(row, pixel_size)});
    }
  } else {
    text_ = std::make_shared<TextFile>(file);
    read_csv();
    keep_best_rows();
  }
  if (rows_.empty()) throw FileError(path, "has no rows");
}

void PoseTable::read_csv() {
  CsvTable csv(*text_, std::span(pose_columns).first(required_pose_columns));
  std::array<std::optional<std::size_t>, pose_columns.size()> columns;
  std::ranges::transform(pose_columns, columns.begin(), [&](auto name) { return csv.column(name); });
  const auto [image, alpha, tx, ty, reference, mirror, score, status] = columns;
  if (!mirror) notes_.emplace_back("there is no column 'mirror', so no pose is mirrored");
  for (std::size_t column = 0; column < csv.columns().size(); ++column) {
    if (std::ranges::find(columns, column) != columns.end() || csv.columns()[column].empty()) continue;
    other_columns_.push_back(csv.columns()[column]);
  }

  while (csv.next_row()) {
    PoseRow& row = rows_.emplace_back(PoseRow{.image = csv.whole_number(*image), .place = csv.place()});
    if (row.image < 0) fail(row, "the image's number is negative");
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

void PoseTable::keep_best_rows() {
  if (std::ranges::adjacent_find(rows_, std::greater_equal(), &PoseRow::image) == rows_.end()) return;
  std::unordered_map<std::int64_t, std::size_t> places;
  std::size_t kept = 0;
  for (const PoseRow& row : rows_) {
    const auto [found, is_new] = places.try_emplace(row.image, kept);
    PoseRow& best = rows_[found->second];
    if (is_new) ++kept;
    if (is_new || best.failed || row.assignment.score > best.assignment.score) best = row;
  }
  if (kept < rows_.size())
    notes_.emplace_back("where an image has several rows, that of the highest score is used");
  rows_.resize(kept);
}

std::vector<std::int64_t> PoseTable::positions_in(const Reader& stack, const std::string& stack_path) const {
  std::optional<ImageFinder> finder;
  if (list_) finder.emplace(stack, stack_path, *list_);
  std::vector<std::int64_t> positions;
  positions.reserve(rows_.size());
  for (const PoseRow& row : rows_) {
    const auto position = finder ? finder->take(row.image) : position_of_number(stack, row.image);
    if (!position && !list_) fail(row, fmt::format("{} has no image {}", stack_path, row.image));
    if (!position) {
      fail(row, fmt::format("this image of {} is not among those of {}",
                            excerpt(list_->files()[list_->image(row.image).file]), stack_path));
    }
    positions.push_back(*position);
  }
  return positions;
}

void PoseTable::fail(const PoseRow& row, const std::string& cause) const {
  if (list_) list_->fail(row.image, cause);
  text_->fail(row.place, cause);
}

}  // namespace imgcache::detail
