#include "tables/table_images.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <set>

#include "core/magnification.hpp"
#include "core/numbers.hpp"
#include "core/pose_algebra.hpp"
#include "io/lists/joined_reader.hpp"

namespace imgcache {
namespace detail {
namespace {

/// A spreadsheet may have rounded a checksum, as to 3.92765E+09, which then passed through a float.
Column without_rounded_checksums(const Column& checksums) {
  if (checksums.type() != Column::Type::real) return checksums;
  std::vector<double> values = checksums.numbers();
  for (double& value : values) {
    if (value >= 1e6 && to_number<double>(fmt::format("{:.5e}", value)) == value)
      value = std::numeric_limits<double>::quiet_NaN();
  }
  return values;
}

/// Those columns of CSV that PoseTable reads.
Table known_columns(const Table& table, bool with_poses) {
  Table known = changed(table, [](TableState& state) { state.columns.clear(); });
  const auto copy = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (table.contains(name)) known.set(name, table[name]);
    }
  };
  const bool named = names_files(table);
  known.set("image", named && !table.contains("image") ? table["index"] : count_up(table.size()));
  copy({"image", "tiff_rows"});
  if (named) copy({"file", "index"});
  if (named && table.contains("checksum"))
    known.set("checksum", without_rounded_checksums(table["checksum"]));
  if (!with_poses) {
    for (const char* name : {"alpha", "tx", "ty"}) known.set(name, repeat_cell("", table.size()));
    return known;
  }
  const bool of_peaks =
      table.contains("dx") && !table.contains("alpha") && !table.contains("tx") && !table.contains("ty");
  for (const char* name : of_peaks ? std::vector{"dx", "dy"} : std::vector{"alpha", "tx", "ty"})
    known.set(name, table[name]);
  copy({"reference", "mirror", "score", "status"});
  return known;
}

TableImages open_paths(const std::vector<std::string>& paths, const OpenOptions& options) {
  if (paths.empty()) throw InvalidArgument("a stack needs at least one file");
  if (paths.size() == 1) return {open_reader(paths[0], options), paths[0], options, paths};
  const auto joined = std::make_shared<JoinedReader>(paths, options);
  return {joined, joined->name(), options, paths};
}

/// Stands for images that are from no file.
class NoFile final : public Reader {
 public:
  explicit NoFile(Shape shape) : info_{.count = std::numeric_limits<std::int64_t>::max(), .shape = shape} {}

  const FileInfo& info() const override { return info_; }
  void read(std::int64_t /*first*/, std::int64_t /*count*/, PixelPointer /*to*/) const override {
    throw Error("these images are in no file");
  }
  Header header(std::int64_t /*position*/) const override { return {}; }

 private:
  FileInfo info_;
};

class RowMatcher {
 public:
  RowMatcher(const Table& table, const ImageSource& source, bool by_position)
      : table_(table),
        source_(source),
        by_position_(by_position),
        in_files_(source.table || !source.paths.empty()),
        images_(source.table ? open_images(*source.table, source.options)
                : in_files_  ? open_paths(source.paths, source.options)
                             : TableImages{std::make_shared<NoFile>(source.shape.value_or(Shape())),
                                          "these images", source.options}) {
    if (!in_files_ && !source.indices)
      throw InvalidArgument("images that are from no file need their indices");
    std::vector<std::int64_t> all;
    if (in_files_) all = source.table ? images_.positions : count_up(reader().info().count);
    for (std::int64_t& number : all) number = reader().index(number);
    indices_ = source.indices.value_or(all);
    is_whole_ = in_files_ && indices_ == all && std::ssize(all) == reader().info().count;
  }

  MatchedRows match() {
    const bool numbered = names_files(table_) || table_.contains("image");
    if (!numbered && table_.size() != std::ssize(indices_))
      refuse_table(table_, fmt::format("{} images need a pose each, not {}", indices_.size(), table_.size()));
    if (table_.size() == 0) return {};
    poses_ = parse_poses(table_, reader().info().pixel_size);
    rows_ = poses_->rows();
    best_ = poses_->keep_best_rows();

    // From here on, `numbers_` and `indices_` count the images in one way.
    if (!numbered || (by_position_ && !(is_whole_ && names_files(table_)))) {
      number_by_rank();
    } else if (names_files(table_)) {
      number_by_file();
    } else {
      number_by_column();
    }
    if (found_.note && numbered) result_.notes.push_back(poses_->path() + ": " + *found_.note);
    scale_ = scale_to_images();

    const auto number_of = [&](const PoseRow& row) { return numbers_[best_[row.row]]; };
    if (std::ranges::equal(rows_, indices_, {}, number_of)) {
      for (const PoseRow& row : rows_) add(row.row, row);  // so the copies of an image keep their own poses
    } else {
      require_same_numbering();
      add_in_turn();
    }
    return std::move(result_);
  }

 private:
  static constexpr std::int64_t skipped = -1;
  static constexpr const char* by_order = "or drop the column 'image' to take the rows in order";

  const Reader& reader() const { return *images_.reader; }

  void order_rows_of(const std::vector<std::int64_t>& numbers) {
    std::vector<std::optional<std::int64_t>> positions;
    positions.reserve(numbers.size());
    for (const std::int64_t number : numbers) positions.push_back(position_of_number(reader(), number));
    found_ = order_rows(*poses_, reader(), images_.name, images_.options, by_position_, positions);
  }

  /// The table's lowest image is the stack's first, and so on.
  void number_by_rank() {
    const std::vector<PoseRow>& rows = poses_->rows();
    if (rows.size() != indices_.size()) {
      refuse_table(table_, fmt::format("needs the poses of {} image{}, not of {}, to be applied by position",
                                       indices_.size(), indices_.size() == 1 ? "" : "s", rows.size()));
    }
    std::set<std::int64_t> distinct;
    for (const PoseRow& row : rows) distinct.insert(row.image);
    const bool each_from_0 = distinct.size() < rows.size();  // tables were concatenated
    std::vector<std::int64_t> order = count_up(std::ssize(rows));
    std::ranges::stable_sort(order, {}, [&](std::int64_t row) {
      return std::pair(each_from_0 ? rows[row].file : 0, rows[row].image);
    });

    numbers_.resize(rows.size());
    std::vector<std::int64_t> in_files(rows.size());
    for (std::int64_t rank = 0; rank < std::ssize(order); ++rank) {
      numbers_[order[rank]] = rank;
      in_files[order[rank]] = indices_[rank];
    }
    order_rows_of(in_files);
    indices_ = count_up(std::ssize(rows));
  }

  void number_by_file() {
    if (!in_files_) {
      refuse_table(
          table_,
          fmt::format(
              "is about {}, but the images are not known to be; by_position=True applies the table to "
              "any stack of its count",
              excerpt(poses_->files()[0].name)));
    }
    found_ = find_rows(*poses_, reader(), images_.name, images_.options, by_position_);
    for (const RowPositions::Place& place : found_.places)
      numbers_.push_back(place.position ? reader().index(*place.position) : skipped);
  }

  void number_by_column() {
    if (images_.paths.size() > 1 && state_of(table_).is_concatenated && poses_->rows().size() < rows_.size())
      refuse_table(table_,
                   "joins tables that use the same image numbers, and name no files; add the column file");
    for (const PoseRow& row : poses_->rows()) numbers_.push_back(row.image);
    order_rows_of(numbers_);
  }

  /// Poses of a table that names files are in those files' pixels.
  double scale_to_images() const {
    if (by_position_ || !names_files(table_) || !source_.pixel_size || indices_.empty()) return 1;
    if (source_.shape.value_or(reader().info().shape) == reader().info().shape) return 1;
    const auto own = reader().optics(position_of_number(reader(), indices_[0]).value_or(0)).pixel_size();
    return own ? *own / *source_.pixel_size : 1;
  }

  /// Numbers that merely overlap suggest that one side was counted anew, as the array of a slice is.
  void require_same_numbering() const {
    const std::set<std::int64_t> held(indices_.begin(), indices_.end());
    const std::set<std::int64_t> named(numbers_.begin(), numbers_.end());
    if (source_.is_part && std::ranges::includes(named, held)) return;
    for (const std::int64_t number : numbers_) {
      if (number == skipped || held.contains(number)) continue;
      refuse_table(
          table_,
          fmt::format("its rows name image {}, which is not among these {} images (arrays count from 0); "
                      "keep only the rows whose image is in the stack's indices, {}",
                      number, indices_.size(), by_order));
    }
  }

  /// All copies of an image get its best pose, but each takes the place of another of its rows.
  void add_in_turn() {
    struct Turns {
      std::vector<std::int64_t> positions;
      std::size_t rows = 0;
      std::size_t taken = 0;
    };
    std::map<std::int64_t, Turns> images;
    for (std::int64_t position = 0; position < std::ssize(indices_); ++position)
      images[indices_[position]].positions.push_back(position);
    for (const std::size_t best : best_) ++images[numbers_[best]].rows;

    std::vector<bool> used(numbers_.size());
    bool any_passed_over = false;
    for (const std::size_t best : best_) {
      auto& [positions, rows, taken] = images[numbers_[best]];
      if (positions.empty()) continue;
      if (used[best] && !table_.contains("score"))
        refuse_table(
            table_, fmt::format("has several rows for image {}; give a column 'score' to choose the best, {}",
                                numbers_[best], by_order));
      const std::size_t end = --rows == 0 ? positions.size() : std::min(taken + 1, positions.size());
      if (taken == end && !used[best]) add(positions.back(), poses_->rows()[best]);  // a list names it again
      any_passed_over = any_passed_over || (taken == end && used[best]);
      while (taken < end) add(positions[taken++], poses_->rows()[best]);
      used[best] = true;
    }
    if (any_passed_over)
      result_.notes.emplace_back("where an image has several rows, that of the highest score is used");
  }

  void add(std::int64_t position, const PoseRow& row) {
    Assignment assignment = row.assignment;
    if (assignment.pose) {
      if (found_.places[best_[row.row]].other_row_order)
        assignment.pose = in_other_row_order(*assignment.pose, found_.ny);
      assignment.pose->tx *= scale_;
      assignment.pose->ty *= scale_;
    }
    result_.positions.push_back(position);
    result_.rows.push_back(row.row);
    result_.poses.push_back(to_alignment(table_, row, assignment));
  }

  const Table& table_;
  const ImageSource& source_;
  bool by_position_;
  bool in_files_;
  TableImages images_;
  std::vector<std::int64_t> indices_;
  bool is_whole_ = false;

  std::unique_ptr<PoseTable> poses_;   ///< with the best row of each image
  std::vector<PoseRow> rows_;          ///< all of the table's
  std::vector<std::size_t> best_;      ///< for each of those, its image's row in `poses_`
  std::vector<std::int64_t> numbers_;  ///< for each row of `poses_`, its image
  RowPositions found_;
  double scale_ = 1;
  MatchedRows result_;
};

}  // namespace

bool has_pose_columns(const Table& table) {
  return (table.contains("alpha") && table.contains("tx")) || (table.contains("dx") && table.contains("dy"));
}

std::unique_ptr<PoseTable> parse_poses(const Table& table, std::optional<double> pixel_size) {
  if (table.format() != TableFormat::csv) return std::make_unique<PoseTable>(list_of(table), pixel_size);
  return std::make_unique<PoseTable>(text_of(known_columns(table, true)));
}

std::unique_ptr<PoseTable> parse_names(const Table& table) {
  if (table.format() != TableFormat::csv) return parse_poses(table, placeholder_pixel_size);
  return std::make_unique<PoseTable>(text_of(known_columns(table, false)));
}

Alignment to_alignment(const Table& table, const PoseRow& row, const Assignment& assignment) {
  Alignment alignment{assignment.reference.value_or(-1), assignment.pose.value_or(Pose()),
                      assignment.score.value_or(std::numeric_limits<double>::quiet_NaN()),
                      assignment.pose ? Status::ok : Status::no_pose};
  if (!row.failed || !table.contains("status")) return alignment;
  for (const Status status : {Status::blank, Status::not_finite, Status::unreadable, Status::rejected}) {
    if (equal_ignoring_case(table["status"].text(row.row), to_string(status))) alignment.status = status;
  }
  return alignment;
}

TableImages open_images(const Table& table, const OpenOptions& options) {
  if (!names_files(table)) refuse_table(table, "does not say which file each image is in");
  if (table.size() == 0) refuse_table(table, "has no rows");
  const std::string& name = state_of(table).name;
  if (table.format() != TableFormat::csv)
    return {open_reader(list_of(table), options), name, options, {}, count_up(table.size())};

  const auto parsed = parse_names(table);
  const ListedPaths from(name);
  OpenOptions as_stated = options;
  std::vector<std::string> paths;
  for (const NamedFile& file : parsed->files()) {
    if (!as_stated.tiff_rows) as_stated.tiff_rows = file.tiff_rows;
    // What is wrong with a file that is not found is told when it is opened, or when its rows are looked for.
    const auto found = find_file(file, from, options);
    const std::string path = found ? found->path : from.find(file.name).value_or(file.name);
    if (std::ranges::count(paths, path) == 0) paths.push_back(path);
  }
  TableImages images = open_paths(paths, as_stated);
  const RowPositions found = find_rows(*parsed, *images.reader, images.name, as_stated);
  for (const PoseRow& row : parsed->rows()) {
    const auto [position, other_row_order] = found.places[row.row];
    if (!position) parsed->fail(row, "its file is damaged, and has an unknown count");
    if (other_row_order)
      parsed->fail(row, "its TIFF file would be read in another order than its tiff_rows says");
    images.positions.push_back(*position);
  }
  return images;
}

}  // namespace detail

Table list_images(const std::vector<std::string>& paths, const OpenOptions& options) {
  using namespace detail;
  const TableImages images = open_paths(paths, options);
  const Reader& reader = *images.reader;
  TableState state;
  std::vector<std::int64_t> numbers;
  std::vector<std::int64_t> indices;
  ColumnState files;
  ColumnState orders;
  ColumnState checksums;
  for (const StackPart& part : parts_of(reader, images.name)) {
    state.paths.emplace(part.path, std::filesystem::absolute(part.path));
    const auto checksum = checksum_of(reader, part, options);
    for (std::int64_t position = part.first; position < part.first + part.count; ++position) {
      numbers.push_back(reader.index(position));
      indices.push_back(as_joined(&reader) != nullptr ? as_joined(&reader)->origin(position).number
                                                      : numbers.back());
      files.add(part.path);
      orders.add(part.tiff_rows ? to_string(*part.tiff_rows) : "");
      checksums.add(checksum ? std::to_string(*checksum) : "");
    }
  }
  state.size = std::ssize(numbers);
  state.columns = {{"image", numbers},
                   {"file", make_column(std::move(files), Column::Type::text)},
                   {"index", indices},
                   {"tiff_rows", make_column(std::move(orders), Column::Type::text)},
                   {"checksum", infer_column(std::move(checksums))}};
  const std::vector<Axis>& axes = reader.info().axes;
  for (std::size_t axis = 0; axes.size() > 1 && axis < axes.size(); ++axis) {
    std::vector<std::int64_t> places = count_up(state.size);
    for (std::int64_t& place : places) place = coordinates(axes, place)[axis];
    state.columns.emplace_back(std::string(1, axes[axis].name), places);
  }
  return make_table(std::move(state));
}

MatchedRows match_rows(const Table& table, const ImageSource& images, bool by_position) {
  return detail::as_argument(table, [&] { return detail::RowMatcher(table, images, by_position).match(); });
}

}  // namespace imgcache
