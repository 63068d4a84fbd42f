#include "support/tables.hpp"

#include <fmt/core.h>

#include <utility>

#include "core/angles.hpp"
#include "core/numbers.hpp"
#include "io/csv_text.hpp"
#include "io/joined_reader.hpp"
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
  if (status == Status::unreadable) ++unreadable_;
}

void Failures::tell() const {
  const std::int64_t failed = blank_ + not_finite_ + unreadable_;
  if (failed == 0) return;
  app::tell(fmt::format("no result for {} of {}: {} blank, {} not finite{}", failed, count_images(images_),
                        blank_, not_finite_,
                        unreadable_ > 0 ? fmt::format(", {} unreadable", unreadable_) : ""));
}

std::string ImageCells::header(std::string_view columns) const {
  return fmt::format("image,{}{}\n", columns, detail::as_joined(images_) != nullptr ? ",file,index" : "");
}

std::string ImageCells::line(std::int64_t position, std::string_view cells) const {
  const detail::JoinedReader* joined = detail::as_joined(images_);
  if (joined == nullptr)
    return fmt::format("{},{}\n", images_ != nullptr ? images_->index(position) : position, cells);
  const auto [part, number] = joined->origin(position);
  return fmt::format("{},{},{},{}\n", position, cells, detail::csv_path_cell(joined->part(part).path),
                     number);
}

Table::Table(detail::OutputFile& file, const Input& images, Stack references)
    : file_(&file), images_(&images.file.reader()), references_(std::move(references)) {}

Table Table::of_peaks(detail::OutputFile& file, const Input& images, Stack references) {
  Table table(file, images, std::move(references));
  file.append(table.images_.header(
      fmt::format("reference,dx,dy,score,status{}", holds_volumes(table.references_) ? ",dz" : "")));
  return table;
}

void Table::append(std::int64_t first_position, std::span<const Match> matches) {
  std::string text;
  for (std::int64_t position = first_position; const Match& found : matches) {
    const bool ok = found.status == Status::ok;
    const auto result = [&](double value, int digits = pose_digits) { return ok ? cell(value, digits) : ""; };
    text += images_.line(
        position++,
        fmt::format("{},{},{},{},{}{}", ok ? references_.index(found.reference) : -1, result(found.dx),
                    result(found.dy), result(found.score, score_digits), to_string(found.status),
                    holds_volumes(references_) ? fmt::format(",{}", result(found.dz)) : ""));
    failures_.count(found.status);
  }
  file_->append(text);
}

}  // namespace imgcache::app
