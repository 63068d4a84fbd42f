#include "boxes/csv_picks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>

#include "core/angles.hpp"
#include "io/cut_images.hpp"
#include "tables/csv.hpp"
#include "tables/star_columns.hpp"
#include "tables/table_state.hpp"

namespace imgcache::jobs {
namespace {

using detail::CsvReader;

constexpr const char* picks_micrograph = "rlnMicrographName";
constexpr auto our_coordinates = std::to_array<std::string_view>({"x", "y"});
constexpr auto relions_coordinates =
    std::to_array<std::string_view>({coordinate_x_label, coordinate_y_label});

/// Makes RELION's columns from those of a CSV file.
class PickColumns {
 public:
  explicit PickColumns(const CsvReader& csv) : csv_(csv), is_taken_(csv.columns().size()) {
    const bool has_poses = csv.column("tx") || csv.column("dx");
    for (const auto& [ours, label] : {std::pair{"x", coordinate_x_label}, {"y", coordinate_y_label}}) {
      const std::size_t column = take(csv.column(label) ? label : ours).value();
      add(label, [this, column] { return fmt::format("{}", csv_.number(column)); });
    }
    add_micrograph(has_poses);
    add_number("score", has_poses ? "rlnParticleFigureOfMerit" : "rlnAutopickFigureOfMerit");
    if (const auto column = take("reference"); column && !csv.column("rlnClassNumber")) {
      add("rlnClassNumber",
          [this, column] { return std::to_string(is_missing(column) ? 0 : csv_.whole_number(*column) + 1); });
    }
    if (has_poses && csv.column("status")) add_number("probability", "rlnMaxValueProbDistribution");
    add_angles();
    add_number("origin_x", "rlnOriginX");
    add_number("origin_y", "rlnOriginY");
    add_number("peak", "imgcachePeak");
    // The origins stand for the shifts, and the defoci include a pick's own.
    for (const char* name : {"image", "file", "index", "tiff_rows", "checksum", "status"}) take(name);
    for (const char* name : {"tx", "ty", "dx", "dy"}) take(has_poses ? name : "x");
    if (csv.column("rlnDefocusU")) take("defocus");
    add_others();
  }

  void add_row() {
    for (Made& column : made_) column.cells.add(column.cell());
  }

  Table table(const std::string& name) && {
    Table table = detail::make_table({.format = TableFormat::star, .name = name});
    for (Made& column : made_) table.set(column.label, detail::infer_column(std::move(column.cells)));
    return table;
  }

 private:
  struct Made {
    std::string label;
    std::function<std::string()> cell;
    detail::ColumnState cells{};
  };

  void add(std::string label, std::function<std::string()> cell) {
    made_.push_back({std::move(label), std::move(cell)});
  }

  std::optional<std::size_t> take(std::string_view name) {
    const auto column = csv_.column(name);
    if (column) is_taken_[*column] = true;
    return column;
  }

  bool is_missing(std::optional<std::size_t> column) const {
    return detail::is_missing_cell(csv_.cell(column));
  }
  double number_or_zero(std::size_t column) const { return is_missing(column) ? 0 : csv_.number(column); }

  void add_number(std::string_view name, const char* label) {
    if (const auto column = take(name); column && !csv_.column(label))
      add(label, [this, column] { return fmt::format("{}", number_or_zero(*column)); });
  }

  void add_angles() {
    add_number("rot", "rlnAngleRot");
    add_number("tilt", "rlnAngleTilt");
    add_number("psi", "rlnAnglePsi");
    const auto alpha = take("alpha");
    const auto mirror = take("mirror");
    if (!alpha || csv_.column("psi") || csv_.column("rlnAnglePsi")) return;
    add("rlnAnglePsi", [this, alpha, mirror] {
      const bool is_mirrored = mirror && !is_missing(mirror) && csv_.flag(*mirror);  // which STAR cannot hold
      const double psi = is_mirrored ? 0 : detail::wrap_degrees(-number_or_zero(*alpha));
      return fmt::format("{}", detail::rounded(psi, 6));
    });
  }

  /// In a table of poses, the column file names the picks.
  void add_micrograph(bool has_poses) {
    auto column = take(csv_.column(picks_micrograph) ? picks_micrograph : "micrograph");
    std::optional<std::size_t> index;
    if (!column && !has_poses && csv_.column("file")) {
      column = take("file");
      index = take("index");
      if (const auto rows = take("tiff_rows")) add_tiff_rows(*rows);
    }
    if (!column) {
      if (const auto image = take("image"))
        add(image_number_label, [this, image] { return std::to_string(csv_.whole_number(*image)); });
      return;
    }
    add(picks_micrograph, [this, column, index] {
      std::string name = detail::without_formula_guard(csv_.text(*column));
      if (name.empty()) csv_.refuse(*column, "names no micrograph");
      if (!index || is_missing(index)) return name;
      const std::int64_t number = csv_.whole_number(*index);
      if (number < 0) csv_.refuse(*index, "is negative");
      return fmt::format("{}@{}", number + 1, name);
    });
  }

  void add_tiff_rows(std::size_t column) {
    add(detail::tiff_rows_label, [this, column]() -> std::string {
      if (is_missing(column)) return "usual";
      if (const auto rows = parse_tiff_rows(csv_.cell(column))) return to_string(*rows);
      csv_.refuse(column, "is neither top nor bottom");
    });
  }

  void add_others() {
    for (std::size_t column = 0; column < is_taken_.size(); ++column) {
      std::string label = csv_.name(column);
      if (is_taken_[column] || label.empty()) continue;
      csv_.column(csv_.columns()[column]);  // refuses one that stands twice
      std::ranges::replace_if(
          label, [](unsigned char c) { return c <= ' '; }, '_');
      const bool is_relions = label.starts_with("rln");
      add(label, [this, column, is_relions, neutral = std::string(detail::neutral_star_value(label))] {
        if (is_relions && is_missing(column)) return neutral.empty() ? "0" : neutral;
        std::string cell = detail::without_formula_guard(csv_.text(column));
        std::string with_point = cell;
        std::ranges::replace(with_point, ',', '.');
        return (is_relions || csv_.separator() == ';') && detail::to_number<double>(with_point) ? with_point
                                                                                                : cell;
      });
    }
  }

  const CsvReader& csv_;
  std::vector<bool> is_taken_;
  std::vector<Made> made_;
};

}  // namespace

bool has_picks_header(std::string_view text) {
  return CsvReader::has_header(text, our_coordinates) || CsvReader::has_header(text, relions_coordinates);
}

Table read_csv_picks(const detail::TextFile& text) {
  const bool is_relions = CsvReader::has_header(text.text().substr(0, 64_KiB), relions_coordinates);
  CsvReader csv(text, is_relions ? relions_coordinates : our_coordinates);
  PickColumns columns(csv);
  // With several references for each box, the best comes first.
  const auto image = csv.column("tx") || csv.column("dx") ? csv.column("image") : std::nullopt;
  for (std::string_view previous; csv.next_row(); previous = csv.cell(image)) {
    if (previous.empty() || csv.cell(image) != previous) columns.add_row();
  }
  Table table = std::move(columns).table(text.path());
  // Without a word on TIFF's rows, a table of ours is about the order that is usual for the file.
  if (!is_relions && !table.contains(detail::tiff_rows_label))
    table.set(detail::tiff_rows_label, detail::repeat_cell("usual", table.size()));
  return table;
}

}  // namespace imgcache::jobs
