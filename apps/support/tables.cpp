#include "support/tables.hpp"

#include <fmt/core.h>

#include <utility>

#include "core/angles.hpp"
#include "core/numbers.hpp"
#include "support/messages.hpp"

namespace imgcache::app {
namespace {

constexpr int pose_digits = 3;
constexpr int score_digits = 6;

std::string cell(double value, int digits = pose_digits) {
  return fmt::format("{:.{}f}", detail::rounded(value, digits), digits);
}

bool holds_volumes(const Stack& images) { return images.shape().rank() == 3; }

}  // namespace

std::string pose_cells(const Pose& pose) {
  return fmt::format("{},{},{},{:d}", cell(detail::wrap_degrees(detail::rounded(pose.alpha, pose_digits))),
                     cell(pose.tx), cell(pose.ty), pose.mirror);
}

std::string score_cell(double score) { return cell(score, score_digits); }

void Failures::count(Status status) {
  ++images_;
  if (status == Status::blank) ++blank_;
  if (status == Status::not_finite) ++not_finite_;
}

void Failures::tell() const {
  if (blank_ + not_finite_ == 0) return;
  app::tell(fmt::format("no result for {} of {}: {} blank, {} not finite", blank_ + not_finite_,
                        count_images(images_), blank_, not_finite_));
}

Table::Table(detail::OutputFile& file, Stack references) : file_(&file), references_(std::move(references)) {}

Table Table::of_peaks(detail::OutputFile& file, Stack references) {
  file.append(fmt::format("image,reference,dx,dy,score,status{}\n", holds_volumes(references) ? ",dz" : ""));
  return {file, std::move(references)};
}

void Table::append(const Stack& images, std::span<const Match> matches) {
  std::string text;
  for (std::int64_t position = 0; const Match& found : matches) {
    const bool ok = found.status == Status::ok;
    const auto result = [&](double value, int digits = pose_digits) { return ok ? cell(value, digits) : ""; };
    text += fmt::format("{},{},{},{},{},{}{}\n", images.index(position++),
                        ok ? references_.index(found.reference) : -1, result(found.dx), result(found.dy),
                        result(found.score, score_digits), to_string(found.status),
                        holds_volumes(references_) ? fmt::format(",{}", result(found.dz)) : "");
    failures_.count(found.status);
  }
  file_->append(text);
}

}  // namespace imgcache::app
