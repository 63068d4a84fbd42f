#include "tables/pose_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <tuple>

#include "core/angles.hpp"
#include "io/lists/star_list.hpp"
#include "tables/csv.hpp"
#include "tables/hdf5_table.hpp"

namespace imgcache::detail {
namespace {

/// As spreadsheets, R and pandas write an empty cell.
bool is_absent(std::string_view cell) {
  return cell.empty() || equal_ignoring_case(cell, "NA") || equal_ignoring_case(cell, "NaN");
}

/// The columns that are read, where the table has them.
struct Columns {
  Columns(const CsvReader& csv, bool of_peaks)
      : table(csv),
        alpha(of_peaks ? std::nullopt : find("alpha")),
        x(find(of_peaks ? "dx" : "tx").value()),
        y(find(of_peaks ? "dy" : "ty").value()),
        z(of_peaks && !csv.column("reference") ? find("dz") : std::nullopt) {}

  std::optional<std::size_t> find(std::string_view name) {
    const auto column = table.column(name);
    if (column) read.push_back(*column);
    return column;
  }

  const CsvReader& table;
  std::vector<std::size_t> read;
  std::optional<std::size_t> alpha;
  std::size_t x;
  std::size_t y;
  std::optional<std::size_t> z;
  std::size_t image = find("image").value();
  std::optional<std::size_t> reference = find("reference");
  std::optional<std::size_t> mirror = find("mirror");
  std::optional<std::size_t> score = find("score");
  std::optional<std::size_t> status = find("status");
  /// Only where classify puts it: a user's own column of that name may hold anything.
  std::optional<std::size_t> probability =
      status && table.columns().back() == "probability" ? find("probability") : std::nullopt;
  std::optional<std::size_t> file = find("file");
  std::optional<std::size_t> index = file ? find("index") : std::nullopt;
  std::optional<std::size_t> tiff_rows = find("tiff_rows");
  std::optional<std::size_t> checksum = file ? find("checksum") : std::nullopt;
};

std::optional<TiffRows> read_tiff_rows(const CsvReader& csv, std::optional<std::size_t> column) {
  if (!column || is_absent(csv.cell(column))) return std::nullopt;
  if (const auto rows = parse_tiff_rows(csv.cell(column))) return rows;
  csv.refuse(*column, "is neither top nor bottom");
}

NamedFile read_named_file(const CsvReader& csv, const Columns& columns, std::size_t name) {
  NamedFile file{csv.text(name), read_tiff_rows(csv, columns.tiff_rows)};
  if (file.name.empty()) csv.refuse(name, "names no file");
  // A spreadsheet may have rounded it, as in 3.92765E+09.
  const std::string_view checksum = csv.cell(columns.checksum);
  if (columns.checksum && !is_absent(checksum) && checksum.find_first_of("eE") == std::string_view::npos)
    file.checksum = csv.whole_number(*columns.checksum);
  return file;
}

Assignment read_assignment(const CsvReader& csv, const Columns& columns) {
  Assignment assignment;
  const double x = csv.number(columns.x);
  const double y = csv.number(columns.y);
  assignment.pose =
      columns.alpha ? Pose{wrap_degrees(csv.number(*columns.alpha)), x, y} : Pose{0, 0 - x, 0 - y};
  assignment.pose->mirror = columns.mirror && csv.flag(*columns.mirror);
  if (columns.score && !is_absent(csv.cell(columns.score))) assignment.score = csv.number(*columns.score);
  if (!is_absent(csv.cell(columns.probability)))
    assignment.probability = csv.number(columns.probability.value());
  if (!columns.reference || is_absent(csv.cell(columns.reference))) return assignment;
  if (const std::int64_t number = csv.whole_number(*columns.reference); number >= 0)
    assignment.reference = number;
  return assignment;
}

/// The list's images, if its origins need their pixel size.
std::shared_ptr<const Reader> stacks_for_origins(const std::shared_ptr<const ImageList>& list) {
  const auto* star = dynamic_cast<const StarList*>(list.get());
  if (star == nullptr || star->size() == 0 || star->numbers(0).origin(std::nullopt)) return nullptr;
  try {
    return open_reader(list);
  } catch (const FileError&) {
    return nullptr;  // the first row then says what it lacks
  }
}

}  // namespace

PoseTable::PoseTable(const std::string& path, std::optional<double> pixel_size) {
  if (auto text = read_hdf5_table(path)) {
    text_ = std::make_shared<TextFile>(std::move(*text));
  } else {
    open_text(InputFile(path));
  }
  if (list_) {
    read_list(pixel_size);
  } else {
    read_csv();
    keep_best_rows();
  }
  if (rows_.empty()) throw FileError(path, "has no rows");
}

PoseTable::PoseTable(std::shared_ptr<const ImageList> list, std::optional<double> pixel_size)
    : list_(std::move(list)) {
  read_list(pixel_size);
}

PoseTable::PoseTable(TextFile csv) : text_(std::make_shared<TextFile>(std::move(csv))) { read_csv(); }

void PoseTable::open_text(const InputFile& file) {
  const std::string beginning = TextFile::beginning_of(file).value_or("");
  const bool is_json = is_json_table(beginning);
  if (!is_json && !CsvReader::has_header(beginning, pose_columns) &&
      !CsvReader::has_header(beginning, peak_columns))
    list_ = read_image_list(file);
  if (list_) return;
  const auto text = std::make_shared<TextFile>(file);
  if (is_json) text->replace_text(json_table_as_csv(*text));
  text_ = text;
}

void PoseTable::read_list(std::optional<double> pixel_size) {
  text_ = {list_, &list_->text()};
  for (const std::string_view name : list_->files()) files_.push_back({std::string(name)});
  const std::shared_ptr<const Reader> stacks = pixel_size ? nullptr : stacks_for_origins(list_);
  rows_.reserve(list_->size());
  for (std::int64_t row = 0; row < list_->size(); ++row) {
    const ListedImage image = list_->image(row);
    rows_.push_back(
        {.image = row,
         .assignment = list_->assignment(row, stacks ? stacks->optics(row).pixel_size() : pixel_size),
         .file = image.file,
         .index = std::max(image.number, 0),
         .row = row});
  }
}

void PoseTable::read_csv() {
  const std::string_view beginning = text_->text().substr(0, 4_KiB);
  const bool of_peaks =
      !CsvReader::has_header(beginning, pose_columns) && CsvReader::has_header(beginning, peak_columns);
  CsvReader csv(*text_, of_peaks ? std::span<const std::string_view>(peak_columns) : pose_columns);
  const Columns columns(csv, of_peaks);
  has_our_columns_ = columns.reference && columns.score && columns.status;
  has_dz_ = columns.z.has_value();
  holds_drift_ = of_peaks && !columns.reference && (columns.status || has_dz_);
  has_tiff_rows_ = columns.tiff_rows.has_value();
  if (!columns.mirror && !of_peaks)
    notes_.emplace_back("there is no column 'mirror', so no pose is mirrored");
  for (std::size_t column = 0; column < csv.columns().size(); ++column) {
    if (std::ranges::count(columns.read, column) == 0 && !csv.columns()[column].empty())
      other_columns_.push_back(csv.columns()[column]);
  }

  std::map<NamedFile, std::int32_t> numbers;  // in files_
  while (csv.next_row()) {
    PoseRow& row = rows_.emplace_back(PoseRow{.image = csv.whole_number(columns.image),
                                              .joins = csv.joins(),
                                              .place = csv.place(),
                                              .row = std::ssize(rows_)});
    if (row.image < 0) fail(row, "the image's number is negative");
    row.tiff_rows = read_tiff_rows(csv, columns.tiff_rows);
    if (columns.file) {
      const auto [named, is_new] =
          numbers.try_emplace(read_named_file(csv, columns, *columns.file), std::ssize(files_));
      if (is_new) files_.push_back(named->first);
      row.file = named->second;
      row.index = columns.index ? csv.whole_number(*columns.index) : row.image;
      if (row.index < 0) fail(row, "the index is negative");
    }
    const std::string_view status = csv.cell(columns.status);
    const bool no_pose = is_absent(csv.cell(columns.alpha)) && is_absent(csv.cell(columns.x)) &&
                         is_absent(csv.cell(columns.y));
    // A frame that matches nothing has the drift of its neighbours.
    const bool ok = equal_ignoring_case(status, "ok") ||
                    (holds_drift_ && !no_pose && equal_ignoring_case(status, "no_match"));
    if (!ok && !no_pose && !is_absent(status))
      fail(row, fmt::format("the status is {}, but there is a pose; write ok, or empty the pose's cells",
                            excerpt(status)));
    row.failed = !ok && no_pose;
    if (!row.failed) row.assignment = read_assignment(csv, columns);
    if (!row.failed && columns.z) row.dz = csv.number(*columns.z);
  }
}

std::vector<std::size_t> PoseTable::keep_best_rows() {
  std::vector<std::size_t> kept_as(rows_.size());
  std::iota(kept_as.begin(), kept_as.end(), 0);
  if (std::ranges::adjacent_find(rows_, std::greater_equal(), &PoseRow::image) == rows_.end()) return kept_as;
  // Tables that were joined may use one number for images of different files.
  std::map<std::tuple<std::int64_t, std::int32_t, std::int64_t>, std::size_t> places;
  std::size_t kept = 0;
  for (const PoseRow& row : rows_) {
    const auto [found, is_new] = places.try_emplace({row.image, row.file, row.index}, kept);
    PoseRow& best = rows_[found->second];
    kept_as[row.row] = found->second;
    if (is_new) ++kept;
    joins_overlapping_tables_ |= !is_new && files_.empty() && best.joins != row.joins;
    if (is_new || best.failed || row.assignment.score > best.assignment.score) best = row;
  }
  if (kept < rows_.size())
    notes_.emplace_back("where an image has several rows, that of the highest score is used");
  rows_.resize(kept);
  return kept_as;
}

void PoseTable::fail(const PoseRow& row, const std::string& cause) const {
  if (list_) list_->fail(row.image, cause);
  text_->fail(row.place, cause);
}

}  // namespace imgcache::detail
