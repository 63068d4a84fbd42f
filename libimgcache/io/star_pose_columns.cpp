#include "io/star_pose_columns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "core/angles.hpp"
#include "core/numbers.hpp"

namespace imgcache::detail {

StarPoseColumns::StarPoseColumns(const ListContent& content, Origins origins) : takes_poses_(content.poses) {
  using enum StarField;
  const auto add = [&](bool wanted, std::initializer_list<StarField> fields) {
    if (wanted) std::ranges::copy(fields, std::back_inserter(fields_));
  };
  add(content.classes, {class_number});
  add(content.poses, {rot, tilt, psi});
  add(content.poses && origins.angstroms, {origin_x_angstroms, origin_y_angstroms});
  add(content.poses && origins.pixels, {origin_x, origin_y});
  add(content.scores, {score});

  bool directions = false;
  bool moved = false;
  if (const auto* star = dynamic_cast<const StarList*>(content.references.get())) {
    directions = star->has_column(rot) || star->has_column(tilt);
    for (const std::int64_t number : star->class_numbers()) {
      const StarRow row = star->numbers(std::ssize(references_));
      references_.push_back({number, row[rot].value_or(0), row[tilt].value_or(0)});
      moved = moved || row.pose(1).value_or(Pose()) != Pose();
    }
  }
  if (content.poses && !directions) {
    note_ = "rlnAngleRot and rlnAngleTilt are set to 0, as only STAR references with those columns give them";
  } else if (content.poses && moved) {
    note_ =
        "rot and tilt are the references'; psi and origin map onto their images, and do not include their "
        "own";
  }
}

std::vector<std::string> StarPoseColumns::values(const Assignment& assignment,
                                                 double angstroms_per_pixel) const {
  using enum StarField;
  const Pose pose = assignment.pose.value_or(Pose());
  if (takes_poses_ && pose.mirror) throw InvalidArgument("STAR cannot hold a mirrored pose");
  Reference reference{assignment.reference.value_or(-1) + 1};
  if (assignment.reference && !references_.empty()) reference = references_.at(*assignment.reference);

  const auto [cos, sin] = cos_sin_degrees(pose.alpha);
  const double x = cos * pose.tx - sin * pose.ty;
  const double y = sin * pose.tx + cos * pose.ty;
  StarRow row;
  row[rot] = reference.rot;
  row[tilt] = reference.tilt;
  row[psi] = std::remainder(-pose.alpha, 360);
  row[origin_x] = x;
  row[origin_y] = y;
  row[origin_x_angstroms] = x * angstroms_per_pixel;
  row[origin_y_angstroms] = y * angstroms_per_pixel;
  row[score] = assignment.score.value_or(0);

  std::vector<std::string> cells;
  for (const StarField field : fields_) {
    cells.push_back(field == class_number ? fmt::format("{:4}", reference.class_number)
                                          : star_cell(*row[field]));
  }
  return cells;
}

std::string star_cell(double value) { return fmt::format("{:11.6f}", rounded(value, 6)); }

}  // namespace imgcache::detail
