#include <fmt/core.h>

#include <algorithm>
#include <imgcache/processors/transform.hpp>
#include <memory>

#include "commands.hpp"
#include "support/run.hpp"
#include "tables/row_positions.hpp"

namespace imgcache::app {
namespace {

struct Options {
  std::vector<std::string> images;
  std::string poses;
  std::string output;
  bool by_position = false;
};

void run_transform(const Options& options, Run& run) {
  Input input = run.open_images(options.images);
  require_planes(input);
  const detail::Reader& reader = input.file.reader();
  const detail::PoseTable table(options.poses, reader.info().pixel_size);
  for (const std::string& remark : table.notes()) run.note(options.poses, remark);
  if (std::ranges::none_of(table.rows(), [](const auto& row) { return row.assignment.pose.has_value(); })) {
    throw FileError(options.poses, "has no poses");
  }

  std::vector<std::int64_t> positions;
  std::vector<std::optional<Pose>> poses;
  const detail::RowPositions found =
      find_rows(table, reader, input.path, run.options().open, options.by_position);
  if (found.note) run.note(options.poses, *found.note);
  for (std::size_t row = 0; row < found.places.size(); ++row) {
    const std::optional<std::int64_t> position = found.places[row].position;
    if (!position || *position < input.first || *position >= input.first + input.images.size()) continue;
    positions.push_back(*position);
    poses.push_back(found.assignment(table, row).pose);
  }
  if (poses.empty()) {
    throw FileError(options.poses,
                    fmt::format("has no row for --images {}", to_string(run.options().images)));
  }
  if (std::ssize(poses) < input.images.size()) {
    run.note(options.poses, fmt::format("has rows for {} of {}; only those are written", poses.size(),
                                        count_images(input.images.size())));
  }
  if (const auto unmoved = std::ranges::count(poses, std::optional<Pose>()); unmoved > 0) {
    run.note(options.poses, fmt::format("{} without a pose copied unchanged", count_images(unmoved)));
  }

  input.images = input.file.stack(run.cache(), std::move(positions));
  StackWriter& writer = run.outputs().stack(options.output);
  run.for_each_batch(input, [&](const Stack& batch, std::int64_t position) {
    writer.append(transform(run.context(), batch, std::span(poses).subspan(position, batch.size())));
  });
}

}  // namespace

Command transform_command() {
  auto options = std::make_shared<Options>();
  return {.name = "transform",
          .summary = "Move images by stored poses",
          .example = "particles.star poses.csv -o aligned.mrcs",
          .flags = {arguments("STACK", "2D images, in one file or several", options->images),
                    argument("POSES",
                             "A CSV, JSON, STAR or LST file with poses, or peaks, for some or all of them",
                             options->poses),
                    output_flag("OUT", "Write an image for each row of POSES", options->output),
                    by_position_flag(options->by_position)},
          .action = [options](Run& run) { run_transform(*options, run); },
          .traits = {.reads = true, .writes = true, .computes = true},
          .unlisted = {"--volume"}};
}

}  // namespace imgcache::app
