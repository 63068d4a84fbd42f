#include "io/star_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>

#include "core/angles.hpp"
#include "core/numbers.hpp"

namespace imgcache::detail {
namespace {

using Field = StarField;

constexpr std::size_t field_count = static_cast<std::size_t>(Field::none);

constexpr std::array<std::string_view, field_count> field_labels = {"rlnOpticsGroup",
                                                                    "rlnImagePixelSize",
                                                                    "rlnDetectorPixelSize",
                                                                    "rlnMagnification",
                                                                    "rlnImageSize",
                                                                    "rlnVoltage",
                                                                    "rlnSphericalAberration",
                                                                    "rlnAmplitudeContrast",
                                                                    "rlnDefocusU",
                                                                    "rlnDefocusV",
                                                                    "rlnDefocusAngle",
                                                                    "rlnPhaseShift",
                                                                    "rlnCtfDataArePhaseFlipped",
                                                                    "rlnCtfDataAreCtfPremultiplied",
                                                                    "rlnClassNumber",
                                                                    "rlnAngleRot",
                                                                    "rlnAngleTilt",
                                                                    "rlnAnglePsi",
                                                                    "rlnOriginXAngst",
                                                                    "rlnOriginYAngst",
                                                                    "rlnOriginX",
                                                                    "rlnOriginY",
                                                                    "rlnParticleFigureOfMerit"};

std::vector<StarField> fields_of(const StarTable& table) {
  std::vector<StarField> fields(table.labels.size(), Field::none);
  for (std::size_t i = 0; i < field_count; ++i) {
    if (const auto column = table.column(field_labels[i])) fields[*column] = static_cast<StarField>(i);
  }
  return fields;
}

double read_value(const TextFile& file, StarField field, std::string_view value) {
  const auto refuse = [&](const char* wanted) {
    file.fail(value.data(),
              fmt::format("{} is {}, which is not {}", label_of(field), excerpt(value), wanted));
  };
  if (field == Field::phase_flipped || field == Field::premultiplied) {
    const auto flag = to_flag(unquoted(value));
    if (!flag) refuse("0 or 1");
    return *flag ? 1 : 0;
  }
  constexpr double largest = 1e12;  // so that sums and conversions stay finite
  const auto number = to_number<double>(unquoted(value));
  if (!number)
    refuse(value.find(',') == std::string_view::npos ? "a number" : "a number with a decimal point");
  if (std::abs(*number) > largest) refuse("of a possible size");
  if ((field == Field::optics_group || field == Field::class_number) && *number != std::floor(*number)) {
    refuse("a whole number");
  }
  return *number;
}

std::optional<double> positive(std::optional<double> value) {
  constexpr double smallest = 1e-12;  // so that quotients stay finite
  return value > smallest ? value : std::nullopt;
}

}  // namespace

std::string_view label_of(StarField field) { return field_labels[static_cast<std::size_t>(field)]; }

std::optional<double> StarRow::pixel_size() const {
  if (const auto stated = positive((*this)[Field::pixel_size])) return stated;
  constexpr double angstroms_per_micron = 1e4;
  const auto microns = positive((*this)[Field::detector_pixel_size]);
  const auto factor = positive((*this)[Field::magnification]);
  if (microns && factor) return *microns * angstroms_per_micron / *factor;
  return std::nullopt;
}

std::optional<Ctf> StarRow::ctf() const {
  const StarRow& row = *this;
  if (!row[Field::defocus_u] || !row[Field::voltage] || !row[Field::spherical_aberration])
    return std::nullopt;
  if (row[Field::defocus_u] == 0 && row[Field::voltage] == 0)
    return std::nullopt;  // columns that were never filled in
  return Ctf{*row[Field::defocus_u],
             row[Field::defocus_v].value_or(*row[Field::defocus_u]),
             row[Field::defocus_angle].value_or(0),
             *row[Field::voltage],
             *row[Field::spherical_aberration],
             row[Field::amplitude_contrast].value_or(Ctf().amplitude_contrast),
             row[Field::phase_shift].value_or(0),
             row[Field::premultiplied] == 1   ? CtfCorrection::premultiplied
             : row[Field::phase_flipped] == 1 ? CtfCorrection::phase_flipped
                                              : CtfCorrection::none};
}

std::optional<Pose> StarRow::pose(std::optional<double> fallback) const {
  const StarRow& row = *this;
  const bool in_pixels = row[Field::origin_x] || row[Field::origin_y];
  double x = row[Field::origin_x].value_or(0);
  double y = row[Field::origin_y].value_or(0);
  if (row[Field::origin_x_angstroms] || row[Field::origin_y_angstroms]) {
    const auto stated = pixel_size();
    if (const auto size = stated || in_pixels ? stated : fallback) {
      x = row[Field::origin_x_angstroms].value_or(0) / *size;
      y = row[Field::origin_y_angstroms].value_or(0) / *size;
    } else if (!in_pixels && (row[Field::origin_x_angstroms] != 0 || row[Field::origin_y_angstroms] != 0)) {
      return std::nullopt;
    }
  } else if (!in_pixels && !row[Field::psi]) {
    return std::nullopt;
  }
  const double alpha = wrap_degrees(-row[Field::psi].value_or(0));
  const auto [cos, sin] = cos_sin_degrees(alpha);
  return Pose{alpha, cos * x + sin * y, cos * y - sin * x};
}

StarList::StarList(const InputFile& file) : ImageList(file) {
  std::vector<StarTable> tables = read_star_tables(text());
  for (const StarTable& table : tables) {
    if (equal_ignoring_case(table.name, "optics")) read_optics(table);
    if (const auto column = table.column("rlnPixelSize"); column && !table.values.empty()) {
      model_pixel_size_ = read_value(text(), Field::pixel_size, table.values[*column]);
    }
  }
  choose_table(tables);
  check_rows();
}

void StarList::choose_table(std::vector<StarTable>& tables) {
  for (const char* label : {"rlnImageName", "rlnReferenceImage"}) {
    const auto has_names = [&](const StarTable& table) { return table.column(label).has_value(); };
    const auto found = std::ranges::find_if(tables, has_names);
    if (found == tables.end()) {
      of_references_ = true;
      continue;
    }
    if (const auto second = std::find_if(found + 1, tables.end(), has_names); second != tables.end()) {
      text().fail(second->extent.data(),
                  fmt::format("a second table has the column {}; join them, or keep one", label));
    }
    table_ = std::move(*found);
    fields_ = fields_of(table_);
    name_column_ = *table_.column(label);
    return;
  }
  throw FileError(text().path(),
                  "names no images: no table has the column rlnImageName or rlnReferenceImage");
}

void StarList::read_optics(const StarTable& table) {
  optics_tables_.push_back(table);
  const std::vector<StarField> fields = fields_of(table);
  for (std::int64_t row = 0; row < std::ssize(table.rows); ++row) {
    StarRow group;
    table.for_each_value(row, [&](std::size_t column, std::string_view value) {
      if (fields[column] != Field::none) group[fields[column]] = read_value(text(), fields[column], value);
    });
    const double number = group[Field::optics_group].value_or(static_cast<double>(row + 1));
    if (!optics_.emplace(number, group).second) {
      text().fail(table.rows[row], fmt::format("optics group {} is described twice", number));
    }
  }
}

StarRow StarList::read_row(std::int64_t row, std::string_view* name) const {
  StarRow numbers;
  table_.for_each_value(row, [&](std::size_t column, std::string_view value) {
    if (fields_[column] != Field::none) numbers[fields_[column]] = read_value(text(), fields_[column], value);
    if (name != nullptr && column == name_column_) *name = unquoted(value);
  });
  if (has_optics()) {
    const auto number = numbers[Field::optics_group];
    if (!number && optics_.size() > 1) {
      fail(row, fmt::format("there are {} optics groups, but no column rlnOpticsGroup", optics_.size()));
    }
    const auto group = number ? optics_.find(*number) : optics_.begin();
    if (group == optics_.end()) fail(row, fmt::format("optics group {} is not in data_optics", *number));
    for (std::size_t i = 0; i < field_count; ++i) {
      const auto field = static_cast<StarField>(i);
      if (!numbers[field]) numbers[field] = group->second[field];
    }
  }
  if (model_pixel_size_ && !numbers.pixel_size()) numbers[Field::pixel_size] = model_pixel_size_;
  return numbers;
}

void StarList::add_named_image(std::string_view name) {
  std::string_view file = name;
  std::int32_t number = ListedImage::only;
  const auto digits = name.find_first_not_of("0123456789");
  if (digits != std::string_view::npos && name[digits] == '@') {
    const auto from_one = to_number<std::int32_t>(name.substr(0, digits));
    if (!from_one || *from_one < 1) {
      text().fail(name.data(), excerpt(name) + " needs a number from 1 to 2147483647 before the @");
    }
    number = *from_one - 1;
    file.remove_prefix(digits + 1);
  }
  // RELION's way to state a format, which the content tells too.
  for (const std::string_view suffix : {":mrcs", ":mrc"}) {
    if (file.ends_with(suffix)) file.remove_suffix(suffix.size());
  }
  if (file.empty()) text().fail(name.data(), excerpt(name) + " names no file");
  add_image(file, number);
}

void StarList::check_rows() {
  double finest = std::numeric_limits<double>::infinity();
  double coarsest = 0;
  for (std::int64_t row = 0; row < std::ssize(table_.rows); ++row) {
    std::string_view name;
    const StarRow numbers = read_row(row, &name);
    add_named_image(name);
    if (row == 0) note_gaps(numbers);

    if (const auto ctf = numbers.ctf()) {
      if (ctf->voltage <= 0) fail(row, fmt::format("rlnVoltage is {}, but must be positive", ctf->voltage));
      if (std::abs(ctf->amplitude_contrast) > 1) {
        fail(row, fmt::format("rlnAmplitudeContrast is {}, but must be a fraction, such as 0.1",
                              ctf->amplitude_contrast));
      }
    }
    if (const auto stated = positive(numbers[Field::box])) {
      if (box_ && stated != box_) {
        fail(row, fmt::format("its optics group has a box of {} pixels, but earlier rows have {}; all images "
                              "must have one shape, so split the file by optics group",
                              *stated, *box_));
      }
      box_ = stated;
    }
    if (const auto size = numbers.pixel_size()) {
      finest = std::min(finest, *size);
      coarsest = std::max(coarsest, *size);
    }
  }
  if (coarsest > finest * (1 + 1e-6)) {
    mark_mixed_pixel_sizes();
    add_note(
        fmt::format("pixel sizes run from {:g} to {:g} angstroms; each image has its own", finest, coarsest));
  }
}

void StarList::note_gaps(const StarRow& first) {
  if (!first[Field::defocus_u]) return;
  for (const StarField needed : {Field::voltage, Field::spherical_aberration}) {
    if (first[needed]) continue;
    return add_note(fmt::format("there are defoci but no {}, so the images have no CTF", label_of(needed)));
  }
  if (!first[Field::amplitude_contrast]) {
    add_note(fmt::format("there is no rlnAmplitudeContrast; {} is assumed", Ctf().amplitude_contrast));
  }
}

void StarList::describe(std::int64_t row, Header& header) const {
  const StarRow values = numbers(row);
  if (const auto size = values.pixel_size()) header.set_pixel_size(*size);
  if (const auto ctf = values.ctf()) header.set_ctf(*ctf);
  if (const auto pose = values.pose(header.pixel_size())) header.set("xform.align2d", to_transform(*pose));
}

Assignment StarList::assignment(std::int64_t row, std::optional<double> fallback) const {
  const StarRow values = numbers(row);
  Assignment result{.pose = values.pose(fallback), .score = values[Field::score]};
  if (!result.pose && (values[Field::origin_x_angstroms] || values[Field::origin_y_angstroms])) {
    fail(row, "the origin is in angstroms, but there is no pixel size (rlnImagePixelSize)");
  }
  if (values[Field::class_number] >= 1)
    result.reference = static_cast<std::int64_t>(*values[Field::class_number]) - 1;
  return result;
}

bool StarList::has_column(StarField field) const {
  return std::ranges::find(fields_, field) != fields_.end();
}

std::vector<std::int64_t> StarList::class_numbers() const {
  std::vector<std::int64_t> result(size());
  std::set<std::int64_t> distinct;
  for (std::int64_t row = 0; of_references_ && row < size(); ++row) {
    result[row] =
        static_cast<std::int64_t>(numbers(row)[Field::class_number].value_or(image(row).number + 1));
    if (result[row] >= 1) distinct.insert(result[row]);
  }
  if (std::ssize(distinct) < size()) std::iota(result.begin(), result.end(), 1);
  return result;
}

}  // namespace imgcache::detail
