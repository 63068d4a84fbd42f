#include "tables/star_columns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "core/numbers.hpp"
#include "core/pose_algebra.hpp"
#include "io/file/text_file.hpp"
#include "io/signature.hpp"

namespace imgcache::detail {
namespace {

constexpr std::string_view remarks_start = "# For imgcache:";

}  // namespace

std::string star_cell(double value) { return fmt::format("{:11.6f}", rounded(value, 6)); }

std::string star_remarks(const std::string& remarks) {
  return remarks.empty() ? "" : fmt::format("{}{}\n", remarks_start, remarks);
}

std::string_view without_own_comments(std::string_view text) {
  text = without_signature(text);
  return text.starts_with(remarks_start) ? text.substr(text.find('\n') + 1) : text;
}

StarPoseColumns::StarPoseColumns(const ListContent& content, Origins origins)
    : references_(content), takes_poses_(content.poses) {
  using enum StarField;
  const auto add = [&](bool wanted, std::initializer_list<StarField> fields) {
    if (wanted) std::ranges::copy(fields, std::back_inserter(fields_));
  };
  add(content.classes, {class_number});
  add(content.poses, {rot, tilt, psi});
  add(content.poses && origins.angstroms, {origin_x_angstroms, origin_y_angstroms});
  add(content.poses && origins.pixels, {origin_x, origin_y});
  add(content.scores, {score});
  add(content.probabilities, {probability});
  add(content.groups, {group_number});

  if (content.poses && !references_.has_directions() && content.references != nullptr)
    note_ =
        "rlnAngleRot and rlnAngleTilt are set to 0, as the references are not projections of known "
        "directions";
  if (const auto numbers = references_.unusual_class_numbers(); numbers && content.classes)
    remark_ = format_remark(class_numbers_remark, *numbers);
}

std::vector<std::string> StarPoseColumns::values(std::int64_t position, const Assignment& assignment,
                                                 double angstroms_per_pixel) const {
  using enum StarField;
  const Assignment restated = takes_poses_ ? references_.restate(position, assignment) : Assignment();
  const View view = restated.view.value_or(View{.pose = restated.pose.value_or(Pose())});
  if (view.pose.mirror) throw InvalidArgument("STAR cannot hold a mirrored pose");

  const auto [x, y] = origin_of(view.pose);
  StarRow row;
  row[rot] = view.rot;
  row[tilt] = view.tilt;
  row[psi] = std::remainder(-view.pose.alpha, 360);
  row[origin_x] = x;
  row[origin_y] = y;
  row[origin_x_angstroms] = x * angstroms_per_pixel;
  row[origin_y_angstroms] = y * angstroms_per_pixel;
  row[score] = assignment.score.value_or(0);
  row[probability] = assignment.probability.value_or(0);

  std::vector<std::string> cells;
  for (const StarField field : fields_) {
    if (field == class_number) {
      cells.push_back(
          fmt::format("{:4}", assignment.reference ? references_.class_number(*assignment.reference) : 0));
    } else {
      cells.push_back(field == group_number ? fmt::format("{:4}", assignment.group) : star_cell(*row[field]));
    }
  }
  return cells;
}

namespace {

constexpr std::string_view group_name_label = "rlnOpticsGroupName";

template <class Labels>
bool is_among(std::string_view label, const Labels& labels) {
  return std::ranges::any_of(labels,
                             [&](std::string_view other) { return equal_ignoring_case(label, other); });
}

}  // namespace

bool belongs_to_optics(std::string_view label) {
  return is_among(label, std::array{"rlnBeamTiltX", "rlnBeamTiltY", "rlnMicrographPixelSize",
                                    "rlnMicrographOriginalPixelSize", "rlnMtfFileName", "rlnOddZernike",
                                    "rlnEvenZernike", "rlnMagMat00", "rlnMagMat01", "rlnMagMat10",
                                    "rlnMagMat11", "rlnCtfDataArePhaseFlipped",
                                    "rlnCtfDataAreCtfPremultiplied", "rlnCtfDataAreCtfCorrected"});
}

std::string_view neutral_star_value(std::string_view label) {
  if (label.ends_with("PixelSize")) return "";
  if (is_among(label, std::array{"rlnCtfScalefactor", "rlnNormCorrection", "rlnMagMat00", "rlnMagMat11",
                                 "rlnMagnificationCorrection"}))
    return "1";
  if (label.ends_with("Zernike")) return "[0]";
  return label.ends_with("Name") || label.ends_with("Image") ? "None" : "0";
}

std::size_t StarOtherColumns::Columns::place_of(std::string_view label) {
  const auto found =
      std::ranges::find_if(labels, [&](auto other) { return equal_ignoring_case(label, other); });
  if (found != labels.end()) return found - labels.begin();
  labels.push_back(label);
  neutral.push_back(neutral_star_value(label));
  return labels.size() - 1;
}

StarOtherColumns::StarOtherColumns(const std::vector<const StarList*>& inputs,
                                   const std::vector<StarField>& taken) {
  std::vector<std::string_view> labels = {"rlnImageName"};
  for (const StarField field : taken) labels.push_back(label_of(field));
  for (const StarList* star : inputs) {
    for (const StarTable& table : star->optics_tables()) add_table(table, true, labels);
    add_table(star->table(), false, labels);
  }
}

void StarOtherColumns::add_table(const StarTable& table, bool of_optics,
                                 const std::vector<std::string_view>& taken) {
  using enum Target::Kind;
  std::vector<Target>& targets = targets_[&table];
  targets.clear();  // of an input that is given twice
  for (const std::string_view label : table.labels) {
    if (equal_ignoring_case(label, group_name_label)) {
      targets.push_back({group_name});
    } else if (is_among(label, taken)) {
      targets.push_back({nowhere});
    } else if (of_optics || belongs_to_optics(label)) {
      targets.push_back({optics, optics_.place_of(label)});
    } else {
      targets.push_back({row, rows_.place_of(label)});
    }
  }
}

StarOtherColumns::Cells StarOtherColumns::cells(const StarList* star, std::int64_t row,
                                                std::string_view pixel_size) const {
  Cells cells;
  std::vector<std::string_view> optics = optics_.neutral;
  std::vector<std::string_view> own = rows_.neutral;
  const auto copy = [&](const StarTable& table, std::int64_t table_row) {
    const std::vector<Target>& targets = targets_.at(&table);
    table.for_each_value(table_row, [&](std::size_t column, std::string_view value) {
      const auto [kind, place] = targets[column];
      if (kind == Target::Kind::optics) optics[place] = value;
      if (kind == Target::Kind::row) own[place] = value;
      if (kind == Target::Kind::group_name) cells.group_name = unquoted(value);
    });
  };
  if (star != nullptr && star->has_optics()) std::apply(copy, star->optics_row(row));
  if (star != nullptr) copy(star->table(), row);
  for (const auto& [values, text] : {std::pair{&optics, &cells.optics}, {&own, &cells.row}}) {
    for (const std::string_view value : *values) text->append(" ").append(value.empty() ? pixel_size : value);
  }
  return cells;
}

}  // namespace imgcache::detail
