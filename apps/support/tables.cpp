#include "support/tables.hpp"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "core/angles.hpp"
#include "support/messages.hpp"

namespace imgcache::app {
namespace {

constexpr int pose_digits = 3;
constexpr int score_digits = 6;

double rounded(double value, int digits) {
  const double scale = std::pow(10.0, digits);
  return std::round(value * scale) / scale + 0.0;  // adding zero turns -0 into 0
}

std::string cell(double value, int digits = pose_digits) {
  return fmt::format("{:.{}f}", rounded(value, digits), digits);
}

bool holds_volumes(const Stack& images) { return images.shape().rank() == 3; }

}  // namespace

std::string pose_cells(const Pose& pose) {
  return fmt::format("{},{},{},{:d}", cell(detail::wrap_degrees(rounded(pose.alpha, pose_digits))),
                     cell(pose.tx), cell(pose.ty), pose.mirror);
}

Table::Table(detail::OutputFile& file, Stack references, const std::string& columns)
    : file_(&file), references_(std::move(references)) {
  file_->append("image,reference," + columns + "\n");
}

Table Table::of_poses(detail::OutputFile& file, Stack references) {
  return {file, std::move(references), "alpha,tx,ty,mirror,score,status"};
}

Table Table::of_peaks(detail::OutputFile& file, Stack references) {
  const std::string last = holds_volumes(references) ? ",dz" : "";
  return {file, std::move(references), "dx,dy,score,status" + last};
}

void Table::append(const Stack& images, std::span<const Alignment> alignments) {
  std::string text;
  for (std::int64_t position = 0; const Alignment& found : alignments) {
    const bool ok = found.status == Status::ok;
    text += fmt::format("{},{},{},{}\n", begin_row(images.index(position++), found.reference, found.status),
                        ok ? pose_cells(found.pose) : ",,,", ok ? cell(found.score, score_digits) : "",
                        to_string(found.status));
  }
  file_->append(text);
}

void Table::append(const Stack& images, std::span<const Match> matches) {
  std::string text;
  for (std::int64_t position = 0; const Match& found : matches) {
    const auto result = [&](double value, int digits = pose_digits) {
      return found.status == Status::ok ? cell(value, digits) : "";
    };
    text += fmt::format("{},{},{},{},{}{}\n",
                        begin_row(images.index(position++), found.reference, found.status), result(found.dx),
                        result(found.dy), result(found.score, score_digits), to_string(found.status),
                        holds_volumes(references_) ? fmt::format(",{}", result(found.dz)) : "");
  }
  file_->append(text);
}

void Table::tell_failures() const {
  if (blank_ + not_finite_ == 0) return;
  tell(fmt::format("no result for {} of {}: {} blank, {} not finite", blank_ + not_finite_,
                   count_images(rows_), blank_, not_finite_));
}

std::string Table::begin_row(std::int64_t image, std::int64_t reference, Status status) {
  ++rows_;
  if (status == Status::blank) ++blank_;
  if (status == Status::not_finite) ++not_finite_;
  return fmt::format("{},{}", image, status == Status::ok ? references_.index(reference) : -1);
}

}  // namespace imgcache::app
