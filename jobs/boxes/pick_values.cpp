#include "boxes/pick_values.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/numbers.hpp"
#include "io/cut_images.hpp"
#include "tables/star_columns.hpp"
#include "tables/table_state.hpp"

namespace imgcache::jobs {
namespace {

constexpr const char* optics_group_label = "rlnOpticsGroup";

bool is_listed_label(std::string_view label, std::initializer_list<const char*> labels) {
  return std::ranges::any_of(labels,
                             [&](const char* one) { return detail::equal_ignoring_case(label, one); });
}

bool is_written_anew(std::string_view label) {
  return is_listed_label(label, {coordinate_x_label,
                                 coordinate_y_label,
                                 micrograph_label,
                                 micrograph_pixel_label,
                                 "rlnImageName",
                                 optics_group_label,
                                 "rlnOpticsGroupName",
                                 "rlnImagePixelSize",
                                 "rlnPixelSize",
                                 "rlnImageSize",
                                 "rlnImageDimensionality",
                                 "rlnDetectorPixelSize",
                                 "rlnMagnification",
                                 "rlnOriginX",
                                 "rlnOriginY",
                                 "rlnOriginXAngst",
                                 "rlnOriginYAngst",
                                 "imgcacheReadInverted",
                                 detail::contrast_label,
                                 detail::tiff_rows_label});
}

bool is_of_micrographs_ctf(std::string_view label) {
  return is_listed_label(label,
                         {"rlnDefocusU", "rlnDefocusV", "rlnDefocusAngle", "rlnPhaseShift", "rlnCtfBfactor",
                          "rlnCtfScalefactor", "rlnCtfMaxResolution", "rlnCtfFigureOfMerit"});
}

PickValues::Source column_of(const Table& table, std::int64_t PickValues::Row::*index,
                             const std::string& label) {
  return {label, table.contains(label) ? std::optional(table[label]) : std::nullopt, index};
}

/// As RELION 3.0 states it.
template <class Find>
std::optional<double> magnified_pixel_size(const PickValues::Row& row, Find find) {
  constexpr double angstroms_per_micron = 1e4;
  const auto microns = find("rlnDetectorPixelSize").positive(row);
  const auto magnification = find("rlnMagnification").positive(row);
  return microns && magnification ? std::optional(*microns * angstroms_per_micron / *magnification)
                                  : std::nullopt;
}

}  // namespace

bool is_of_microscope(std::string_view label) {
  return detail::belongs_to_optics(label) ||
         is_listed_label(label, {"rlnVoltage", "rlnSphericalAberration", "rlnAmplitudeContrast"});
}

std::string_view PickValues::Source::text(const Row& row) const {
  return cells && row.*index >= 0 ? cells->text(row.*index) : "";
}

std::optional<double> PickValues::Source::number(const Row& row) const {
  const std::string_view cell = text(row);
  const auto value = detail::to_number<double>(cell);
  if (value || detail::is_missing_cell(cell)) return value;
  throw InvalidArgument(fmt::format("{} is {}, which is not a number", label, detail::excerpt(cell)));
}

std::optional<double> PickValues::Source::positive(const Row& row) const {
  const auto value = number(row);
  return value > 0 ? value : std::nullopt;
}

PickValues::PickValues(const Table& picks, const GivenMicrographs& given)
    : picks_(picks), micrographs_(given.table().rows) {
  if (detail::has_block(picks_, "optics")) find_groups();
  for (const char* label : {"rlnCtfDataArePhaseFlipped", "rlnCtfDataAreCtfPremultiplied"}) {
    if (!picks_.contains("rlnImageName")) break;
    const Source old = find(label);
    has_old_corrections_ |= detail::to_flag(old.text(row(0, -1))) == true;
    picks_.erase(label);
    optics_.erase(label);
  }
  for (const std::string& label : picks_.columns()) keep(find(label), is_of_microscope(label));
  for (const std::string& label : optics_.columns()) keep(find(label), !picks_.contains(label));
  // A micrograph's CTF must not be mixed with a particle's own.
  const bool has_own_ctfs = picks_.contains("rlnDefocusU");
  for (const std::string& label : micrographs_.columns()) {
    const bool of_optics =
        is_of_microscope(label) || std::ranges::count(given.table().optics_labels, label) > 0;
    if (of_optics || (is_of_micrographs_ctf(label) && !has_own_ctfs)) keep(find(label), of_optics);
  }
}

void PickValues::find_groups() {
  optics_ = picks_.block("optics");
  // Each group's row stands in for its values, which would take much more memory.
  const std::string place = "imgcacheOpticsRow";
  Table numbers(TableFormat::star);
  if (optics_.contains(optics_group_label)) numbers.set(optics_group_label, optics_[optics_group_label]);
  numbers.set(place, detail::count_up(optics_.size()));
  Table picks = picks_;
  picks.set_block("optics", numbers);
  const std::vector<std::int64_t> rows = detail::flatten_optics(picks)[place].integers();
  groups_.assign(rows.begin(), rows.end());
}

void PickValues::keep(const Source& column, bool of_optics) {
  const auto is_same = [&](const Source& other) {
    return detail::equal_ignoring_case(other.label, column.label);
  };
  if (is_written_anew(column.label) || std::ranges::any_of(kept_in_rows_, is_same) ||
      std::ranges::any_of(kept_in_optics_, is_same))
    return;
  (of_optics ? kept_in_optics_ : kept_in_rows_).push_back(column);
}

PickValues::Source PickValues::find(const std::string& label) const {
  if (picks_.contains(label)) return column_of(picks_, &Row::pick, label);
  if (optics_.contains(label)) return column_of(optics_, &Row::group, label);
  return column_of(micrographs_, &Row::micrograph, label);
}

std::optional<double> PickValues::micrograph_pixel_size(const Row& row) const {
  const auto listed = std::bind_front(column_of, std::cref(micrographs_), &Row::micrograph);
  if (const auto size = listed(micrograph_pixel_label).positive(row)) return size;
  if (const auto size = magnified_pixel_size(row, listed)) return size;
  if (const auto size = find(micrograph_pixel_label).positive(row)) return size;
  return picks_.contains("rlnImageName")
             ? std::nullopt
             : magnified_pixel_size(row, std::bind_front(&PickValues::find, this));
}

std::optional<double> PickValues::particle_pixel_size(const Row& row) const {
  const Row own{row.pick, row.group};
  if (const auto size = find("rlnImagePixelSize").positive(own)) return size;
  return magnified_pixel_size(own, std::bind_front(&PickValues::find, this));
}

}  // namespace imgcache::jobs
