#include <fmt/core.h>

#include <algorithm>
#include <imgcache/jobs/particles.hpp>
#include <imgcache/processors/transform.hpp>
#include <numeric>

#include "batch/file_job.hpp"
#include "drift/undo_drift.hpp"
#include "tables/row_positions.hpp"

namespace imgcache {
namespace jobs {
namespace {

void run_transform(const TransformJob& job, Run& run) {
  Input input = run.open_images(job.images);
  const detail::Reader& reader = input.file.reader();
  const detail::PoseTable table(job.poses, reader.info().pixel_size);
  if (!table.has_dz()) require_planes(input);
  if (input.images.shape().nz == 1 &&
      std::ranges::any_of(table.rows(), [](const auto& row) { return row.dz != 0; }))
    throw FileError(job.poses, fmt::format("is about volumes, but the images of {} are 2D", input.path));
  if (table.holds_drift() && std::ranges::count(table.other_columns(), "dx_0_0") > 0)
    run.note(job.poses, "its local warp is not applied; Python's undo_drift does that");
  for (const std::string& remark : table.notes()) run.note(job.poses, remark);
  if (std::ranges::none_of(table.rows(), [](const auto& row) { return row.assignment.pose.has_value(); })) {
    throw FileError(job.poses, "has no poses");
  }

  std::vector<std::int64_t> positions;
  std::vector<std::optional<Pose>> poses;
  std::vector<Drift> drift;
  const detail::RowPositions found =
      find_rows(table, reader, input.path, run.options().open, job.by_position);
  if (found.note) run.note(job.poses, *found.note);
  std::vector<std::size_t> rows(found.places.size());
  std::iota(rows.begin(), rows.end(), 0);
  // A series keeps its order, however its table was sorted.
  if (table.holds_drift())
    std::ranges::stable_sort(rows, {}, [&](std::size_t row) { return found.places[row].position; });
  for (const std::size_t row : rows) {
    const std::optional<std::int64_t> position = found.places[row].position;
    if (!position || *position < input.first || *position >= input.first + input.images.size()) continue;
    positions.push_back(*position);
    poses.push_back(found.assignment(table, row).pose);
    if (const Pose back = poses.back().value_or(Pose()); table.holds_drift())
      drift.push_back({-back.tx, -back.ty, table.rows()[row].dz});
  }
  if (poses.empty()) {
    throw FileError(job.poses, fmt::format("has no row for --images {}", to_string(run.options().images)));
  }
  if (std::ssize(poses) < input.images.size()) {
    run.note(job.poses, fmt::format("has rows for {} of {}; only those are written", poses.size(),
                                    count_images(input.images.size())));
  }
  if (const auto unmoved = std::ranges::count(poses, std::optional<Pose>()); unmoved > 0) {
    run.note(job.poses, fmt::format("{} without a pose copied unchanged", count_images(unmoved)));
  }

  input.images = input.file.stack(run.cache(), std::move(positions));
  StackWriter& writer = run.outputs().stack(job.output, input.images.axes());
  const detail::FrameRegion whole{{}, input.images.shape()};
  const PixelType type = run.options().same_type ? reader.type() : detail::output_type(run.options().write);
  run.start(input.images.size());
  run.naming_inputs([&] {
    input.images.for_each_batch([&](const Stack& batch, std::int64_t position) {
      writer.append(table.holds_drift()
                        ? undo_drift_in(run.context(), batch,
                                        std::span(drift).subspan(position, batch.size()), whole, type)
                        : transform(run.context(), batch, std::span(poses).subspan(position, batch.size())));
      batch.evict();
      run.advance(position + batch.size());
    });
  });
}

}  // namespace
}  // namespace jobs

JobSummary run(const TransformJob& job, const RunOptions& options) {
  jobs::require_input_names({job.poses});
  jobs::Settings settings;
  settings.add_switch("--by-position", job.by_position);
  return jobs::launch_on_files({.name = "transform", .computes = true}, options, job, jobs::run_transform,
                               {.inputs = &TransformJob::images,
                                .outputs = {{"-o", &TransformJob::output}},
                                .table = &TransformJob::poses,
                                .settings = settings});
}

}  // namespace imgcache
