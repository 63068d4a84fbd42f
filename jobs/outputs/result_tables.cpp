#include "outputs/result_tables.hpp"

#include <fmt/core.h>

#include <utility>

#include "core/angles.hpp"
#include "core/numbers.hpp"

namespace imgcache::jobs {
namespace {

constexpr int pose_digits = 3;
constexpr int score_digits = 6;

std::string cell(double value, int digits = pose_digits) {
  return fmt::format("{:.{}f}", detail::rounded(value, digits), digits);
}

bool holds_volumes(const Stack& images) { return images.shape().rank() == 3; }

}  // namespace

Cells pose_cells(std::int64_t reference, const Pose& pose) {
  return {std::to_string(reference), cell(detail::wrap_degrees(detail::rounded(pose.alpha, pose_digits))),
          cell(pose.tx), cell(pose.ty), pose.mirror ? "1" : "0"};
}

std::string score_cell(double score) { return cell(score, score_digits); }

PeaksTable::PeaksTable(detail::TextOutput& file, const Input& images, Stack references)
    : references_(std::move(references)),
      table_(file,
             holds_volumes(references_) ? "reference,dx,dy,score,status,dz" : "reference,dx,dy,score,status",
             images.file.reader(), images.path, images.file.options()) {}

void PeaksTable::append(std::int64_t first_position, std::span<const Match> matches) {
  for (std::int64_t position = first_position; const Match& found : matches) {
    const bool ok = found.status == Status::ok;
    const auto result = [&](double value, int digits = pose_digits) { return ok ? cell(value, digits) : ""; };
    Cells cells = {std::to_string(ok ? references_.index(found.reference) : -1), result(found.dx),
                   result(found.dy), result(found.score, score_digits), std::string(to_string(found.status))};
    if (holds_volumes(references_)) cells.push_back(result(found.dz));
    table_.add(position++, cells);
  }
}

DriftTable::DriftTable(detail::TextOutput& file, const Input& images)
    : has_z_(holds_volumes(images.images)),
      table_(file, has_z_ ? "dx,dy,score,status,dz" : "dx,dy,score,status", images.file.reader(), images.path,
             images.file.options()) {}

void DriftTable::add(std::int64_t position, const Drift& drift) {
  const bool ok = drift.status == Status::ok;
  const auto shift = [&](double value) { return ok || drift.status == Status::no_match ? cell(value) : ""; };
  Cells cells = {shift(drift.dx), shift(drift.dy), ok ? score_cell(drift.score) : "",
                 std::string(to_string(drift.status))};
  if (has_z_) cells.push_back(shift(drift.dz));
  table_.add(position, cells);
}

}  // namespace imgcache::jobs
