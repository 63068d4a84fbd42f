#include "io/star_pose_columns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "core/pose_algebra.hpp"
#include "io/star_text.hpp"

namespace imgcache::detail {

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

  std::vector<std::string> cells;
  for (const StarField field : fields_) {
    cells.push_back(
        field == class_number
            ? fmt::format("{:4}", assignment.reference ? references_.class_number(*assignment.reference) : 0)
            : star_cell(*row[field]));
  }
  return cells;
}

}  // namespace imgcache::detail
