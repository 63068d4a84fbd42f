#include "io/lists/star_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>
#include <sstream>

#include "core/angles.hpp"
#include "core/header_keys.hpp"
#include "core/numbers.hpp"
#include "io/cut_images.hpp"

namespace imgcache::detail {
namespace {

using Field = StarField;

constexpr std::size_t field_count = static_cast<std::size_t>(Field::none);

constexpr std::array<std::string_view, field_count> field_labels = {"rlnOpticsGroup",
                                                                    "rlnImagePixelSize",
                                                                    "rlnPixelSize",
                                                                    "rlnMicrographPixelSize",
                                                                    "rlnMicrographOriginalPixelSize",
                                                                    "rlnDetectorPixelSize",
                                                                    "rlnMagnification",
                                                                    "rlnImageSize",
                                                                    "rlnImageDimensionality",
                                                                    "rlnVoltage",
                                                                    "rlnSphericalAberration",
                                                                    "rlnAmplitudeContrast",
                                                                    "rlnDefocusU",
                                                                    "rlnDefocusV",
                                                                    "rlnDefocusAngle",
                                                                    "rlnPhaseShift",
                                                                    "rlnCtfDataArePhaseFlipped",
                                                                    "rlnCtfDataAreCtfPremultiplied",
                                                                    "rlnCtfDataAreCtfCorrected",
                                                                    "imgcacheReadInverted",
                                                                    "rlnClassNumber",
                                                                    "rlnAngleRot",
                                                                    "rlnAngleTilt",
                                                                    "rlnAnglePsi",
                                                                    "rlnOriginXAngst",
                                                                    "rlnOriginYAngst",
                                                                    "rlnOriginX",
                                                                    "rlnOriginY",
                                                                    "rlnParticleFigureOfMerit",
                                                                    "rlnMaxValueProbDistribution",
                                                                    "rlnGroupNumber"};

std::vector<StarField> fields_of(const StarTable& table) {
  std::vector<StarField> fields(table.labels.size(), Field::none);
  for (std::size_t i = 0; i < static_cast<std::size_t>(Field::probability); ++i) {
    if (const auto column = table.column(field_labels[i])) fields[*column] = static_cast<StarField>(i);
  }
  return fields;
}

/// As RELION, pandas and R write a result that they lack.
bool is_missing(std::string_view value) {
  if (value.starts_with('-') || value.starts_with('+')) value.remove_prefix(1);
  constexpr std::array words = {"nan", "inf", "NA", "<NA>", "None"};
  return std::ranges::any_of(words, [&](const char* word) { return equal_ignoring_case(value, word); });
}

/// A class, a pose or a score may be missing, and is then NaN.
double read_value(const TextFile& file, StarField field, std::string_view value) {
  const auto refuse = [&](const char* wanted) {
    file.fail(value.data(),
              fmt::format("{} is {}, which is not {}", label_of(field), excerpt(value), wanted));
  };
  if (field >= Field::phase_flipped && field <= Field::inverted) {
    const auto flag = to_flag(unquoted(value));
    if (!flag) refuse("0 or 1");
    return *flag ? 1 : 0;
  }
  constexpr double largest = 1e12;  // so that sums and conversions stay finite
  const auto number = to_number<double>(unquoted(value));
  if (!number && field >= Field::class_number && is_missing(unquoted(value)))
    return std::numeric_limits<double>::quiet_NaN();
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

std::vector<StarField> fields_in_headers() {
  using enum StarField;
  return {optics_group,
          pixel_size,
          plain_pixel_size,
          detector_pixel_size,
          magnification,
          box,
          dimensionality,
          voltage,
          spherical_aberration,
          amplitude_contrast,
          defocus_u,
          defocus_v,
          defocus_angle,
          phase_shift,
          phase_flipped,
          premultiplied,
          corrected,
          origin_x_angstroms,
          origin_y_angstroms,
          origin_x,
          origin_y,
          inverted};
}

std::optional<double> StarRow::stated_pixel_size() const {
  const auto stated = positive((*this)[Field::pixel_size]);
  return stated ? stated : positive((*this)[Field::plain_pixel_size]);
}

std::optional<double> StarRow::pixel_size() const {
  if (const auto stated = stated_pixel_size()) return stated;
  for (const Field field : {Field::micrograph_pixel_size, Field::movie_pixel_size}) {
    if (const auto size = positive((*this)[field])) return size;
  }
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
             row[Field::corrected] == 1       ? CtfCorrection::corrected
             : row[Field::premultiplied] == 1 ? CtfCorrection::premultiplied
             : row[Field::phase_flipped] == 1 ? CtfCorrection::phase_flipped
                                              : CtfCorrection::none};
}

std::optional<std::array<double, 2>> StarRow::origin(std::optional<double> fallback) const {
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
  }
  return std::array{x, y};
}

std::optional<Pose> StarRow::pose(std::optional<double> fallback) const {
  const StarRow& row = *this;
  constexpr std::array fields = {Field::psi, Field::origin_x, Field::origin_y, Field::origin_x_angstroms,
                                 Field::origin_y_angstroms};
  const auto shift = origin(fallback);
  if (!shift || std::ranges::none_of(fields, [&](Field field) { return row[field].has_value(); }))
    return std::nullopt;
  const auto [x, y] = *shift;
  const double psi = row[Field::psi].value_or(0);
  if (std::isnan(x + y + psi)) return std::nullopt;
  const auto [cos, sin] = cos_sin_degrees(-psi);
  return Pose{wrap_degrees(-psi), cos * x + sin * y, cos * y - sin * x};
}

StarList::StarList(TextFile file, Conversion conversion) : ImageList(std::move(file), std::move(conversion)) {
  std::vector<StarTable> tables = read_star_tables(text());
  for (const StarTable& table : tables) {
    const auto value_of = [&](std::string_view label) {
      const auto column = table.column(label);
      return column && !table.values.empty() ? std::optional(table.values[*column]) : std::nullopt;
    };
    if (equal_ignoring_case(table.name, "optics")) read_optics(table);
    if (const auto size = value_of(label_of(Field::plain_pixel_size)))
      model_pixel_size_ = read_value(text(), Field::plain_pixel_size, *size);
    lists_tilts_ |= to_flag(value_of("rlnTomoSubTomosAre2DStacks").value_or("")) == true;
  }
  choose_table(tables);
  lists_tilts_ |=
      table_.column("rlnTomoVisibleFrames") && !table_.rows.empty() && numbers(0)[Field::dimensionality] != 3;
  check_rows();
  read_class_numbers();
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
    tables.erase(found);
    std::erase_if(tables, [](const StarTable& table) { return equal_ignoring_case(table.name, "optics"); });
    other_tables_ = std::move(tables);
    return;
  }
  const auto has_labels_of = [&](std::string_view prefix) {
    return std::ranges::any_of(tables, [&](const StarTable& table) {
      return std::ranges::any_of(table.labels,
                                 [&](auto label) { return starts_ignoring_case(label, prefix); });
    });
  };
  if (has_labels_of("cisTEM")) {
    throw FileError(text().path(),
                    "is in cisTEM's STAR format, which names no images and is not read; cisTEM's "
                    "export of a refinement package to RELION converts it");
  }
  if (has_labels_of("rlnTomo"))
    throw FileError(text().path(), "is part of a RELION tomography set, and names no particles' images");
  if (has_labels_of("rlnCoordinateX") || has_labels_of("rlnMicrographCoordinates"))
    throw FileError(text().path(), needs_a_box);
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
    if (!optics_.emplace(number, OpticsGroup{group, optics_tables_.size() - 1, row}).second) {
      text().fail(table.rows[row], fmt::format("optics group {} is described twice", number));
    }
  }
}

const StarList::OpticsGroup& StarList::group_of(std::int64_t row, std::optional<double> number) const {
  if (!number && optics_.size() > 1)
    fail(row, fmt::format("there are {} optics groups, but no column rlnOpticsGroup", optics_.size()));
  const auto group = number ? optics_.find(*number) : optics_.begin();
  if (group == optics_.end()) fail(row, fmt::format("optics group {} is not in data_optics", *number));
  return group->second;
}

std::pair<const StarTable&, std::int64_t> StarList::optics_row(std::int64_t row) const {
  const OpticsGroup& group = group_of(row, numbers(row)[Field::optics_group]);
  return {optics_tables_[group.table], group.row};
}

StarRow StarList::read_row(std::int64_t row, std::string_view* name) const {
  StarRow numbers;
  table_.for_each_value(row, [&](std::size_t column, std::string_view value) {
    if (fields_[column] != Field::none) numbers[fields_[column]] = read_value(text(), fields_[column], value);
    if (name != nullptr && column == name_column_) *name = unquoted(value);
  });
  if (has_optics()) {
    const StarRow& group = group_of(row, numbers[Field::optics_group]).numbers;
    for (std::size_t i = 0; i < field_count; ++i) {
      const auto field = static_cast<StarField>(i);
      if (!numbers[field]) numbers[field] = group[field];
    }
  }
  if (model_pixel_size_ && !numbers.stated_pixel_size()) numbers[Field::pixel_size] = model_pixel_size_;
  return numbers;
}

std::string_view file_in_star_name(std::string_view name) {
  const auto digits = name.find_first_not_of("0123456789");
  if (digits != std::string_view::npos && name[digits] == '@') name.remove_prefix(digits + 1);
  // RELION's way to state a format, which the content tells too.
  for (const std::string_view suffix : {":mrcs", ":mrc"}) {
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  return name;
}

void StarList::add_named_image(std::string_view name) {
  const std::string_view file = file_in_star_name(name);
  std::int32_t number = ListedImage::only;
  if (file.data() != name.data()) {
    const auto from_one = to_number<std::int32_t>({name.data(), file.data() - 1});
    if (!from_one || *from_one < 1) {
      text().fail(name.data(), excerpt(name) + " needs a number from 1 to 2147483647 before the @");
    }
    number = *from_one - 1;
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
    if (numbers[Field::inverted] == 1) {
      inverted_.resize(table_.rows.size());
      inverted_[row] = true;
    }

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
  const std::optional<double> stored = header.pixel_size();
  const std::optional<double> size = values.pixel_size();
  const std::optional<Ctf> ctf = values.ctf();
  const bool placeholder = stored == placeholder_pixel_size;
  const bool contradicted =
      size && !values.stated_pixel_size() && stored && !placeholder && std::abs(*size / *stored - 1) > 0.01;
  if (contradicted || (!size && placeholder && ctf)) {
    erase_pixel_size(header);
  } else if (size) {
    header.set_pixel_size(*size);
  }
  if (ctf) header.set_ctf(*ctf);
  if (const auto pose = values.pose(header.pixel_size())) header.set(pose_key, to_transform(*pose));
  const auto set_offset = [&](const char* key, std::optional<std::array<double, 2>> origin) {
    const auto [x, y] = origin.value_or(std::array{0.0, 0.0});
    if (std::hypot(x, y) > 0 && !std::isnan(x + y)) header.set(key, std::vector{0.0 - x, 0.0 - y});
  };
  set_offset(offset_key, values.origin(header.pixel_size()));
  if (!values.origin(std::nullopt)) set_offset(angstrom_offset_key, values.origin(1));
}

Assignment StarList::assignment(std::int64_t row, std::optional<double> fallback) const {
  const StarRow values = numbers(row);
  if (!values.origin(fallback))
    fail(row, "the origin is in angstroms, but there is no pixel size (rlnImagePixelSize)");
  Assignment result{.pose = values.pose(fallback)};
  const View view{values[Field::rot].value_or(0), values[Field::tilt].value_or(0),
                  result.pose.value_or(Pose())};
  if ((view.rot != 0 || view.tilt != 0) && !std::isnan(view.rot + view.tilt)) result.view = view;
  if (const auto score = values[Field::score]; score && !std::isnan(*score)) result.score = score;
  if (values[Field::class_number] >= 1)
    result.reference = reference_of(static_cast<std::int64_t>(*values[Field::class_number]));
  return result;
}

void StarList::read_class_numbers() {
  std::istringstream words{std::string(remark(class_numbers_remark).value_or(""))};
  for (std::int64_t number = 0, reference = 0; words >> number; ++reference)
    references_.emplace(number, reference);
}

std::int64_t StarList::reference_of(std::int64_t class_number) const {
  const auto found = references_.find(class_number);
  return found != references_.end() ? found->second : class_number - 1;
}

bool StarList::has_column(StarField field) const {
  return std::ranges::find(fields_, field) != fields_.end();
}

std::vector<std::int64_t> StarList::class_numbers() const {
  std::vector<std::int64_t> result(size());
  std::set<std::int64_t> distinct;
  for (std::int64_t row = 0; of_references_ && row < size(); ++row) {
    const auto stated = numbers(row)[Field::class_number];
    result[row] = stated && !std::isnan(*stated) ? static_cast<std::int64_t>(*stated) : image(row).number + 1;
    if (result[row] >= 1) distinct.insert(result[row]);
  }
  if (std::ssize(distinct) < size()) std::iota(result.begin(), result.end(), 1);
  return result;
}

}  // namespace imgcache::detail
